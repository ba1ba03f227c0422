"""The 3D ResNet-18 of `dsc_cnn`, with its non-local attention block."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional as F


class Stem(nn.Conv3d):
    """A 7x7x7 convolution with stride 2 on one channel.

    Convolution kernels are slow on a single channel. With each run of 8 voxels along the last axis as 8 channels, the
    same sum is a 7x7x1 convolution.
    """

    def __init__(self, width: int) -> None:
        super().__init__(1, width, 7, stride=2, padding=3, bias=False)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        padded = F.pad(input[:, 0], (3, 4))
        runs = padded.unfold(dimension=3, size=8, step=2).contiguous()
        runs = runs.permute(0, 4, 1, 2, 3)  # (batch, 8, X, Y, Z / 2)
        weight = F.pad(self.weight[:, 0], (0, 1))  # a run's eighth voxel gets the weight 0
        weight = weight.permute(0, 3, 1, 2)[..., None]  # (width, 8, 7, 7, 1)
        return F.conv3d(runs, weight, stride=(2, 2, 1), padding=(3, 3, 0))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv3d(channels, width, 3, stride=stride, padding=1, bias=False),
            nn.BatchNorm3d(width),
            nn.ReLU(inplace=True),
            nn.Conv3d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm3d(width),
        )
        self.shortcut: nn.Module = nn.Identity()
        if stride != 1 or channels != width:
            self.shortcut = nn.Sequential(nn.Conv3d(channels, width, 1, stride, bias=False), nn.BatchNorm3d(width))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return F.relu(self.body(maps) + self.shortcut(maps), inplace=True)


class NonLocalBlock(nn.Module):
    """Every position attends to every other (Wang et al., 2018). It starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        inner = max(1, channels // 2)
        self.project = nn.Linear(channels, 3 * inner)
        self.restore = nn.Linear(inner, channels)
        nn.init.zeros_(self.restore.weight)
        nn.init.zeros_(self.restore.bias)

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        attended = F.scaled_dot_product_attention(*self._queries_keys_values(maps))
        return maps + self.restore(attended).mT.reshape(maps.shape)

    def received(self, maps: torch.Tensor) -> torch.Tensor:
        """The attention that each position gets, as (batch, X, Y, Z). An even share is 1."""
        queries, keys, _ = self._queries_keys_values(maps)
        weights = (queries @ keys.mT / queries.shape[-1] ** 0.5).softmax(dim=-1)
        return weights.sum(dim=1).view(len(maps), *maps.shape[2:])

    def _queries_keys_values(self, maps: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        queries, keys, values = self.project(maps.flatten(2).mT).chunk(3, dim=-1)
        return queries, keys, values


class ResNet3d(nn.Module):
    """Embeds volumes (batch, 1, X, Y, Z) as (batch, widths[-1]). Attention comes before the last stage."""

    def __init__(self, widths: tuple[int, ...], blocks: tuple[int, ...], attention: bool) -> None:
        super().__init__()
        stages = []
        channels = widths[0]
        for stage, (width, count) in enumerate(zip(widths, blocks, strict=True)):
            first = ResidualBlock(channels, width, stride=1 if stage == 0 else 2)
            others = [ResidualBlock(width, width, stride=1) for _ in range(count - 1)]
            stages.append(nn.Sequential(first, *others))
            channels = width
        self.early = nn.Sequential(
            Stem(widths[0]),
            nn.BatchNorm3d(widths[0]),
            nn.MaxPool3d(3, stride=2, padding=1),
            nn.ReLU(inplace=True),
            *stages[:-1],
        )
        self.late = stages[-1]
        self.attention = NonLocalBlock(widths[-2]) if attention else nn.Identity()
        self.project = nn.Linear(widths[-1], widths[-1])

    def forward(self, volumes: torch.Tensor) -> torch.Tensor:
        maps = self.early(volumes)
        maps = self.attention(maps)
        maps = self.late(maps)
        return self.project(maps.mean(dim=(2, 3, 4)))
