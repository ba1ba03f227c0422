"""How fast each accelerated path runs on a machine, by which users size their jobs. It needs no Ray."""
