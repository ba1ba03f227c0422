"""Training the hippocampus and regions networks that ship with the package."""
