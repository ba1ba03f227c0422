"""Input kinds: each turns one visit's files into arrays, without a label or another person in sight."""
