"""A user's own network, which the package knows nothing about."""

import math

from torch import nn


class Small(nn.Sequential):
    def __init__(self, shape, n_classes, width=8):
        super().__init__(nn.Flatten(), nn.Linear(math.prod(shape), width), nn.Tanh(), nn.Linear(width, n_classes))
