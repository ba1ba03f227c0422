"""The image stream of the sonification paper: three separable blocks, fused across depths by attention."""

from __future__ import annotations

import torch
from pydantic import Field
from torch import nn

from alzray.cohort.visits import Form
from alzray.models.networks.net import Batch, Logits, Net, resized
from alzray.models.networks.network import Network
from alzray.models.networks.settings import TrainingSettings

_WIDTHS = (32, 64, 128)
_EMBEDDING = 32


class PictureSettings(TrainingSettings):
    side: int = Field(150, ge=8)


class LightCnnNet(Net):
    def __init__(self, side: int, outputs: int) -> None:
        super().__init__()
        self.blocks, self.embeddings = nn.ModuleList(), nn.ModuleList()
        channels = 3
        for width in _WIDTHS:
            side //= 2
            depthwise = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
            self.blocks.append(nn.Sequential(depthwise, nn.Conv2d(channels, width, 1), nn.MaxPool2d(2), nn.ReLU()))
            self.embeddings.append(nn.Sequential(nn.Linear(side * side * width, _EMBEDDING), nn.LayerNorm(_EMBEDDING)))
            channels = width
        self.attention = nn.Sequential(nn.Linear(_EMBEDDING, _EMBEDDING), nn.ReLU(), nn.Linear(_EMBEDDING, 1))
        self.output = Logits(_EMBEDDING, outputs)
        for layer in self.blocks.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.zeros_(layer.bias)  # or the constant that a bias adds drowns the picture in the dense layers

    def forward(self, batch: Batch) -> torch.Tensor:
        maps = batch.arrays[0].expand(-1, 3, -1, -1)  # the paper's network takes three colours
        levels = []
        for block, embedding in zip(self.blocks, self.embeddings, strict=True):
            maps = block(maps)
            levels.append(embedding(maps.permute(0, 2, 3, 1).flatten(1)))
        stacked = torch.stack(levels, dim=1)
        level_weights = self.attention(stacked).softmax(dim=1)
        return self.output((level_weights * stacked).sum(dim=1))


class LightCnn(Network):
    version = 1
    Settings = PictureSettings
    takes = Form.PICTURE

    def prepare(self, sample: torch.Tensor) -> torch.Tensor:
        return resized(sample, self.settings.side)

    def build(self, fresh: bool) -> Net:
        return LightCnnNet(self.settings.side, self.outputs)


FAMILY = LightCnn
