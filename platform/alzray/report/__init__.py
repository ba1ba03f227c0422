"""What people read: the report, the model card and the terminal's tables."""
