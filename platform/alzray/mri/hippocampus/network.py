"""A small 3D U-Net for one left (or mirrored right) hippocampus."""

from __future__ import annotations

import itertools

import torch
from torch import nn
from torch.nn import functional as F

_MULTIPLE = 8


def _convolutions(*widths: int) -> nn.Sequential:
    steps = itertools.pairwise(widths)
    return nn.Sequential(
        *(
            layer
            for a, b in steps
            for layer in (nn.Conv3d(a, b, 3, padding=1, bias=False), nn.BatchNorm3d(b), nn.ReLU(inplace=True))
        )
    )


class HippocampusUnet(nn.Module):
    """(batch, 1, X, Y, Z) crops at 1 mm to logits of the same shape.

    The first layer halves the grid and the last restores it, so no wide layer runs at full size.
    """

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Sequential(
            nn.Conv3d(1, 32, 4, stride=2, padding=1, bias=False), nn.BatchNorm3d(32), nn.ReLU(inplace=True)
        )
        self.down = nn.ModuleList([_convolutions(32, 32), _convolutions(32, 64, 64), _convolutions(64, 96, 96)])
        self.narrow = nn.ModuleList([nn.Conv3d(96, 64, 1), nn.Conv3d(64, 32, 1)])
        self.up = nn.ModuleList([_convolutions(64, 64), _convolutions(32, 32, 32)])
        self.leave = nn.ConvTranspose3d(32, 1, 2, stride=2)
        nn.init.constant_(self.leave.get_parameter("bias"), -3.0)  # about one voxel in twenty is hippocampus

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        sides = crops.shape[2:]
        spread, mean = torch.std_mean(crops, dim=(2, 3, 4), keepdim=True)
        padding = [gap for side in reversed(sides) for gap in (0, -side % _MULTIPLE)]
        maps, skips = self.enter(F.pad((crops - mean) / (spread + 1e-6), padding, mode="replicate")), []
        for level, down in enumerate(self.down):
            skips.append(maps := down(F.max_pool3d(maps, 2) if level else maps))
        for narrow, up, skip in zip(self.narrow, self.up, reversed(skips[:-1]), strict=True):
            maps = up(F.interpolate(narrow(maps), scale_factor=2.0) + skip)
        return self.leave(maps)[..., : sides[0], : sides[1], : sides[2]]
