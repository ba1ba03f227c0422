"""Tables, labels, splits and importers."""
