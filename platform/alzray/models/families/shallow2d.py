"""The shallow 2D CNN, with a view's frames as its channels. Several views get a branch each, and are merged."""

from __future__ import annotations

import torch
from pydantic import Field, PositiveInt
from torch import nn

from alzray.models.networks.frames import FrameNet, FrameNetwork, ShallowSettings
from alzray.models.networks.net import Batch, Logits, Net, conv_blocks, halved


class Shallow2dSettings(ShallowSettings):
    widths: tuple[PositiveInt, ...] = Field((32, 64, 76), min_length=1)


class Shallow2dNet(FrameNet):
    def __init__(self, frames: list[int], outputs: int, settings: Shallow2dSettings) -> None:
        super().__init__(len(frames), settings)
        features = settings.widths[-1] * halved(settings.side, len(settings.widths)) ** 2
        self.branches = nn.ModuleList(
            nn.Sequential(conv_blocks(2, count, settings.widths), nn.Flatten(), nn.Linear(features, settings.dense))
            for count in frames
        )
        self.head = nn.Sequential(
            nn.ReLU(), nn.Dropout(settings.dropout), Logits(settings.dense * len(frames), outputs)
        )

    def forward(self, batch: Batch) -> torch.Tensor:
        views = zip(self.branches, self.resized(batch), strict=True)
        return self.head(torch.cat([branch(frames) for branch, frames in views], dim=1))


class Shallow2d(FrameNetwork):
    version = 1
    Settings = Shallow2dSettings

    def build(self, fresh: bool) -> Net:
        return Shallow2dNet([shape[0] for shape in self.shapes], self.outputs, self.settings)


FAMILY = Shallow2d
