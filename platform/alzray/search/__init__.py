"""Fits, trials and sweeps, with their records. The engine decides where they run."""
