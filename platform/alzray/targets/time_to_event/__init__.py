"""The time to an event as a target, with censoring and competing events."""
