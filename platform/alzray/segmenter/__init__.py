"""Training the hippocampus network that ships with the package."""
