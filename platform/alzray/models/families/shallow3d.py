"""The shallow 3D CNN, with the views as its channels and their frames as depth."""

from __future__ import annotations

import torch
from pydantic import Field, PositiveInt
from torch import nn

from alzray.basics.errors import InputError
from alzray.models.networks.frames import FrameNet, FrameNetwork, ShallowSettings
from alzray.models.networks.net import Batch, Logits, Net, conv_blocks, halved


class Shallow3dSettings(ShallowSettings):
    batch_size: int = Field(8, ge=1)
    widths: tuple[PositiveInt, ...] = Field((16, 32, 64, 80), min_length=1)


class Shallow3dNet(FrameNet):
    def __init__(self, views: int, frames: int, outputs: int, settings: Shallow3dSettings) -> None:
        super().__init__(views, settings)
        depth = len(settings.widths)
        features = settings.widths[-1] * halved(frames, depth) * halved(settings.side, depth) ** 2
        self.layers = nn.Sequential(
            conv_blocks(3, views, settings.widths),
            nn.Flatten(),
            nn.Linear(features, settings.dense),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            Logits(settings.dense, outputs),
        )

    def forward(self, batch: Batch) -> torch.Tensor:
        return self.layers(torch.stack(self.resized(batch), dim=1))


class Shallow3d(FrameNetwork):
    version = 1
    Settings = Shallow3dSettings

    def build(self, fresh: bool) -> Net:
        frames = [shape[0] for shape in self.shapes]
        if len(set(frames)) > 1:
            raise InputError(f"shallow3d needs the same number of frames in every view, but has {frames}.")
        return Shallow3dNet(len(frames), frames[0], self.outputs, self.settings)


FAMILY = Shallow3d
