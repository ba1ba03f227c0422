"""The regions of the whole brain, as the MUSE atlas numbers them."""
