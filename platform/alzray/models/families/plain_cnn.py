"""The sonification paper's baseline: `light_cnn`'s widths with ordinary convolutions and no fusion."""

from __future__ import annotations

import torch
from pydantic import Field
from torch import nn

from alzray.models.families.light_cnn import LightCnn, PictureSettings
from alzray.models.networks.net import Batch, Logits, Net, conv_blocks, halved


class PlainCnnSettings(PictureSettings):
    dense: int = Field(128, ge=1)


class PlainCnnNet(Net):
    def __init__(self, side: int, dense: int, outputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv_blocks(2, 3, (32, 64, 128), norm=False),
            nn.Flatten(),
            nn.Linear(128 * halved(side, 3) ** 2, dense),
            nn.ReLU(),
            Logits(dense, outputs),
        )

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.layers(batch.arrays[0].expand(-1, 3, -1, -1))


class PlainCnn(LightCnn):
    version = 1
    Settings = PlainCnnSettings

    def build(self, fresh: bool) -> Net:
        return PlainCnnNet(self.settings.side, self.settings.dense, self.outputs)


FAMILY = PlainCnn
