"""Tables as people save them, and their cells as numbers, dates, categories and files."""
