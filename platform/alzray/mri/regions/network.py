"""The regions network: a U-Net that looks at one hemisphere at 2 mm, and a small head that reads it at any point.

The head also gets the scan's own intensity at the point, so boundaries are drawn at the scan's resolution.
"""

from __future__ import annotations

import itertools

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from alzray.mri.regions.atlas import STRUCTURES
from alzray.mri.scan import Grid, axis_aligned

# The left hemisphere in MNI space, with 14 mm of the right one. The right hemisphere is shown mirrored.
VIEW = Grid((48, 96, 80), axis_aligned(np.full(3, 2.0), np.array([-80.0, -113.0, -71.0])))
MIRROR = np.diag([-1.0, 1.0, 1.0, 1.0])

_WIDTHS = (16, 48, 96, 96)  # at 2, 4, 8 and 16 mm
_HEAD_WIDTH = 96
_FINE_CHANNELS = _WIDTHS[0]
_COARSE_CHANNELS = _WIDTHS[1]
_GROUP_WIDTH = 16  # the CPU normalises narrower groups several times more slowly
_GREY_LEVEL = 0.6  # white matter is 1
_INTENSITY_GAIN = 4.0  # gives intensities about the spread of the other features
_WHITE_MATTER_PERCENTILE = 90
_BRIGHTEST = 1.4


def normalised(brain: torch.Tensor) -> torch.Tensor:
    """Scales a stripped brain so that white matter is about 1."""
    every_other = brain[::2, ::2, ::2]
    values = every_other[every_other > 0]
    white_matter = values.kthvalue(max(1, len(values) * _WHITE_MATTER_PERCENTILE // 100)).values
    return (brain / white_matter).clamp(0, _BRIGHTEST)


def _convolutions(*widths: int, stride: int = 1) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width_in, width_out in itertools.pairwise(widths):
        kernel = 2 if stride == 2 else 3
        layers.append(nn.Conv3d(width_in, width_out, kernel, stride, padding=0 if stride == 2 else 1, bias=False))
        layers.append(nn.GroupNorm(width_out // _GROUP_WIDTH, width_out))
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


class RegionsNetwork(nn.Module):
    """`maps` looks at a view once, and `read` then gives the logits at any points of it."""

    def __init__(self) -> None:
        super().__init__()
        fine, *coarser = _WIDTHS
        self.enter = _convolutions(1, fine, fine)
        self.halve = nn.ModuleList(_convolutions(*pair, stride=2) for pair in itertools.pairwise(_WIDTHS))
        self.down = nn.ModuleList(_convolutions(width, width, width) for width in coarser)
        self.narrow = nn.ModuleList(nn.Conv3d(wide, narrow, 1) for narrow, wide in itertools.pairwise(coarser))
        self.up = nn.ModuleList(_convolutions(width, width, width) for width in coarser[:-1])
        # What usually lies at each place, learnt at 8 mm.
        self.position = nn.Parameter(torch.zeros(1, coarser[1], *(side // 4 for side in VIEW.shape)))
        self.coordinates = nn.Linear(3, coarser[1])
        self.head = nn.Sequential(
            nn.Linear(_FINE_CHANNELS + _COARSE_CHANNELS + 1, _HEAD_WIDTH),
            nn.ReLU(inplace=True),
            nn.Linear(_HEAD_WIDTH, _HEAD_WIDTH),
            nn.ReLU(inplace=True),
            nn.Linear(_HEAD_WIDTH, 1 + len(STRUCTURES) + 1),
        )

    def maps(self, views: torch.Tensor) -> list[torch.Tensor]:
        """The features of `views` (views, X, Y, Z), at 2 mm and at 4 mm, each as (views, X, Y, Z, channels)."""
        fine = self.enter(_centred(views)[:, None].contiguous(memory_format=torch.channels_last_3d))
        levels = []
        maps = fine
        for halve, down in zip(self.halve, self.down, strict=True):
            maps = halve(maps)
            if maps.shape[1:] == self.position.shape[1:]:
                maps = maps + self._places().to(maps.dtype)
            maps = maps + down(maps)
            levels.append(maps)
        for level in reversed(range(len(self.up))):
            maps = levels[level] + F.interpolate(self.narrow[level](maps), scale_factor=2.0)
            maps = maps + self.up[level](maps)
        return [features.movedim(1, -1).float().contiguous() for features in (fine, maps)]

    def read(self, maps: list[torch.Tensor], voxels: torch.Tensor, intensities: torch.Tensor) -> torch.Tensor:
        """The logits at `voxels` (views, points, 3) of `VIEW`, where the scan has `intensities`.

        They are of the background, of each structure, and last of belonging to the other hemisphere.
        """
        fine, coarse = maps
        coarse_voxels = (voxels - 0.5) / 2
        features = [_interpolated(fine, voxels), _interpolated(coarse, coarse_voxels), _centred(intensities)[..., None]]
        return self.head(torch.cat(features, dim=-1))

    def _places(self) -> torch.Tensor:
        axes = [torch.linspace(-2, 2, side, device=self.position.device) for side in self.position.shape[2:]]
        coordinates = torch.stack(torch.meshgrid(*axes, indexing="ij"), dim=-1)
        return self.position + self.coordinates(coordinates).movedim(-1, 0)


def _centred(intensities: torch.Tensor) -> torch.Tensor:
    return (intensities - _GREY_LEVEL) * _INTENSITY_GAIN


def _interpolated(features: torch.Tensor, voxels: torch.Tensor) -> torch.Tensor:
    """Reads each view's features linearly at its `voxels`. With many channels, this is quicker than `grid_sample`."""
    views, size_x, size_y, size_z, channels = features.shape
    last = voxels.new_tensor([size_x - 1, size_y - 1, size_z - 1])
    inside = torch.minimum(voxels.flatten(0, 1).clamp(min=0), last - 1e-3).T.contiguous()
    below = inside.floor()
    x, y, z = below.int()
    view = torch.arange(views, dtype=x.dtype, device=x.device).repeat_interleave(voxels.shape[1])
    first_corner = ((view * size_x + x) * size_y + y) * size_z + z
    steps = first_corner.new_tensor([(dx * size_y + dy) * size_z + dz for dx, dy, dz in np.ndindex(2, 2, 2)])
    shares = inside - below
    along_x, along_y, along_z = (torch.stack([1 - share, share]) for share in shares)
    weights = (along_x[:, None, None] * along_y[:, None] * along_z).reshape(8, -1).T.contiguous()
    corners = first_corner[:, None] + steps
    values = F.embedding_bag(corners, features.reshape(-1, channels), per_sample_weights=weights, mode="sum")
    return values.unflatten(0, voxels.shape[:2])
