"""The parts that pages are made of. Targets and input kinds draw their own sections with them."""
