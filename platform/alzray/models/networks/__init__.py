"""The one training loop, and what every network shares."""
