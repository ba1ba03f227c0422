"""Hippocampus segmentation: the network, its weights, and volumes."""
