"""The built-in input kinds, each with its own checks, controls and parts of the report."""
