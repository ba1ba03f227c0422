"""What a study tells MLflow: its progress while it runs, and its models when it ends."""
