"""The stages of a study, from its plan to its scores."""
