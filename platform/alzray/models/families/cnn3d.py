"""A plain 3D CNN, for whole brains or hippocampus crops."""

from __future__ import annotations

import math
from typing import Literal

import torch
from pydantic import Field, PositiveInt
from torch import nn

from alzray.cohort.visits import Form
from alzray.models.networks.net import Batch, Logits, Net, conv_blocks, halved
from alzray.models.networks.network import Network
from alzray.models.networks.settings import Schedule, TrainingSettings


class Cnn3dSettings(TrainingSettings):
    epochs: int = Field(30, ge=1)
    batch_size: int = Field(8, ge=1)
    learning_rate: float = Field(3e-4, gt=0)
    schedule: Schedule = "cosine"
    widths: tuple[PositiveInt, ...] = Field((64, 64, 128, 256), min_length=1)
    pooling: Literal["global", "none"] = "global"  # `none` keeps where things are, which registered brains share
    dense: int = Field(512, ge=1)
    dropout: float = Field(0.3, ge=0, lt=1)


class Cnn3dNet(Net):
    is_replayable = True

    def __init__(self, shape: list[int], outputs: int, settings: Cnn3dSettings) -> None:
        super().__init__()
        pooled = settings.pooling == "global"
        positions = 1 if pooled else math.prod(halved(side, len(settings.widths)) for side in shape[1:])
        self.layers = nn.Sequential(
            conv_blocks(3, shape[0], settings.widths),
            nn.AdaptiveAvgPool3d(1) if pooled else nn.Identity(),
            nn.Flatten(),
            nn.Linear(settings.widths[-1] * positions, settings.dense),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            Logits(settings.dense, outputs),
        )

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.layers(batch.arrays[0])


class Cnn3d(Network):
    version = 1
    Settings = Cnn3dSettings
    takes = Form.VOLUME

    def build(self, fresh: bool) -> Net:
        return Cnn3dNet(self.shapes[0], self.outputs, self.settings)


FAMILY = Cnn3d
