"""One file per family. Each sets `FAMILY`, and has a search space of the same name."""
