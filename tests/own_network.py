"""A user's own network, which the package knows nothing about."""

import math

from torch import nn


class Small(nn.Sequential):
    def __init__(self, shape, n_classes, width=8):
        super().__init__(nn.Flatten(), nn.Linear(math.prod(shape), width), nn.Tanh(), nn.Linear(width, n_classes))


class Normalised(nn.Module):
    """With layers that see the whole batch or draw at random, and one that is never called."""

    def __init__(self, shape, n_classes):
        super().__init__()
        self.unused = nn.Linear(1, 1)
        self.layers = nn.Sequential(
            *(nn.Conv2d(shape[0], 4, 3, bias=False), nn.BatchNorm2d(4, affine=False), nn.Tanh(), nn.Dropout2d(0.3)),
            *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 6), nn.Tanh(), nn.BatchNorm1d(6)),
        )
        self.output = nn.Linear(6, n_classes)

    def forward(self, pictures):
        return self.output(nn.functional.dropout(self.layers(pictures), 0.2, self.training))
