"""A finished model with its preprocessing, as it is registered: it needs no Ray, cache or study folder."""
