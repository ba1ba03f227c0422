"""A small 3D U-Net for one left (or mirrored right) hippocampus."""

from __future__ import annotations

import itertools

import torch
from torch import nn
from torch.nn import functional as F

_SIDE_MULTIPLE = 8  # the grid is halved three times


def _convolutions(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width_in, width_out in itertools.pairwise(widths):
        layers.append(nn.Conv3d(width_in, width_out, 3, padding=1, bias=False))
        layers.append(nn.BatchNorm3d(width_out))
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


def _standardised(crops: torch.Tensor) -> torch.Tensor:
    spread, mean = torch.std_mean(crops, dim=(2, 3, 4), keepdim=True)
    return (crops - mean) / (spread + 1e-6)


def _padded_to_multiple(crops: torch.Tensor) -> torch.Tensor:
    padding = []
    for side in reversed(crops.shape[2:]):  # `F.pad` takes the last axis first
        padding += [0, -side % _SIDE_MULTIPLE]
    return F.pad(crops, padding, mode="replicate")


class HippocampusUnet(nn.Module):
    """Maps crops of (batch, 1, X, Y, Z) at 1 mm to logits of the same shape.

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
        maps = self.enter(_padded_to_multiple(_standardised(crops)))
        skips = []
        for level, down in enumerate(self.down):
            if level > 0:
                skips.append(maps)
                maps = F.max_pool3d(maps, 2)
            maps = down(maps)
        for narrow, up, skip in zip(self.narrow, self.up, reversed(skips), strict=True):
            enlarged = F.interpolate(narrow(maps), scale_factor=2.0)
            maps = up(enlarged + skip)
        size_x, size_y, size_z = crops.shape[2:]
        return self.leave(maps)[..., :size_x, :size_y, :size_z]
