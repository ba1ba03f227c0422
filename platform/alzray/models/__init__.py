"""The model contract, the families that keep it, and the ways to combine models."""
