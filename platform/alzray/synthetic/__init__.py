"""Synthetic cohorts for the demo and the tests. No real person is in them."""
