"""Synthetic heads and speech, for the demo and for the probes of input kinds."""
