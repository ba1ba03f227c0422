"""Classes as a target, such as CN, MCI and AD."""
