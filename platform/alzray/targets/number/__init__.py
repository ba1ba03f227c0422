"""A number as a target, such as the MMSE, an age or a biomarker."""
