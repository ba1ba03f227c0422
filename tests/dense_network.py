"""A network family from outside the package."""

import math

from torch import nn

from alzray.plugins import Form
from alzray.plugins.networks import Net, Network


class DenseNet(Net):
    def __init__(self, features, outputs):
        super().__init__()
        self.layer = nn.Linear(features, outputs)

    def forward(self, batch):
        return self.layer(batch.arrays[0].flatten(1))


class Dense(Network):
    version = 1
    takes = Form.VECTOR

    def build(self, fresh):
        return DenseNet(math.prod(self.shapes[0]), self.outputs)
