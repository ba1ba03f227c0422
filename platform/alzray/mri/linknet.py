"""deepbet's two networks as plain modules, since torch no longer loads the TorchScript files that they come in.

Both are LinkNets in 3D (Chaurasia and Culurciello 2017; Fisch et al. 2024), and differ only in their weights.
"""

from __future__ import annotations

import itertools
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

_WIDTHS = (16, 16, 32, 64, 128)  # of the stem, then of each stage
_EXIT_WIDTH = 8
_EPSILON = 1e-5


def load_linknet(archive: Path) -> LinkNet:
    """The archive numbers its tensors in the order of `LinkNet.parameters`, and holds each as bare numbers."""
    network = LinkNet().requires_grad_(False).eval()
    with zipfile.ZipFile(archive) as opened:
        (folder,) = zipfile.Path(opened).iterdir()
        for number, parameter in enumerate(network.parameters()):
            values = np.frombuffer((folder / "data" / str(number)).read_bytes(), dtype="<f4")
            parameter.copy_(torch.tensor(values).reshape(parameter.shape))
    return network.to(memory_format=torch.channels_last_3d)


class LinkNet(nn.Module):
    """From (scans, 1, X, Y, Z) to the probability of brain, in the same shape."""

    def __init__(self) -> None:
        super().__init__()
        stem = _WIDTHS[0]
        stages = list(itertools.pairwise(_WIDTHS))
        self.stem = nn.Sequential(*_rectified(_convolution(1, stem, 7, stride=2)))
        self.encoders = nn.ModuleList(
            nn.Sequential(_Residual(narrow, wide), _Residual(wide, wide)) for narrow, wide in stages
        )
        self.decoders = nn.ModuleList(_decoder(wide, narrow) for narrow, wide in reversed(stages))
        self.exit = nn.Sequential(
            *_rectified(nn.ConvTranspose3d(stem, _EXIT_WIDTH, 3, stride=2, padding=1, output_padding=1)),
            *_rectified(nn.Conv3d(_EXIT_WIDTH, _EXIT_WIDTH, 3, padding=1)),
        )
        self.classes = nn.ConvTranspose3d(_EXIT_WIDTH, 2, 2, stride=2)  # background and brain

    def forward(self, scans: torch.Tensor) -> torch.Tensor:
        maps = _max_pooled(self.stem(scans))
        links = []
        for encoder in self.encoders:
            links.append(maps)
            maps = encoder(maps)
        for decoder in self.decoders:
            maps = decoder(maps) + links.pop()
        return self._brain(self.exit(maps))

    def _brain(self, maps: torch.Tensor) -> torch.Tensor:
        """The softmax of `classes`, from the difference of the two, which takes a fraction of the time and memory."""
        weight, bias = self.classes.weight, self.classes.bias
        assert bias is not None
        difference = weight[:, 1] - weight[:, 0]
        logits = maps.new_empty(len(maps), 1, *(2 * side for side in maps.shape[2:]))
        for x, y in np.ndindex(2, 2):  # each voxel of `maps` gives a block of two a side, and whole rows copy quickly
            logits[:, 0, x::2, y::2] = (maps.movedim(1, -1) @ difference[:, x, y]).flatten(-2)
        return logits.add_(bias[1] - bias[0]).sigmoid_()


def _max_pooled(maps: torch.Tensor) -> torch.Tensor:
    """`max_pool3d(maps, 3, 2, padding=1)` for even sides. One axis at a time is several times quicker on a CPU."""
    for axis in (2, 3, 4):
        even, odd = maps.unflatten(axis, (-1, 2)).unbind(axis + 1)
        maps = torch.maximum(even, odd)
        but_one = maps.shape[axis] - 1
        maps.narrow(axis, 1, but_one).clamp_(min=odd.narrow(axis, 0, but_one))
    return maps


class _InstanceNorm(nn.Module):
    """In place and channels-last. torch's own copies the maps twice, to another layout and back."""

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        planes = maps.movedim(1, -1).contiguous().flatten(2, 3)  # (scans, X, Y * Z, channels)
        count = planes.shape[1] * planes.shape[2]
        planes -= planes.sum(dim=2, keepdim=True).sum(dim=1, keepdim=True) / count
        squares = (planes.mT @ planes).diagonal(dim1=2, dim2=3).sum(dim=1)  # it needs no memory for the squares
        planes *= (squares / count + _EPSILON).rsqrt()[:, None, None]
        return planes.unflatten(2, maps.shape[3:]).movedim(-1, 1)


class _Residual(nn.Module):
    """Halves the sides where it widens."""

    def __init__(self, width_in: int, width_out: int) -> None:
        super().__init__()
        stride = width_out // width_in
        self.path = nn.Sequential(
            *_rectified(_convolution(width_in, width_out, 3, stride)),
            _convolution(width_out, width_out, 3),
            _InstanceNorm(),
        )
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            self.shortcut = nn.Sequential(_convolution(width_in, width_out, 1, stride), _InstanceNorm())

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return (self.path(maps) + self.shortcut(maps)).relu_()


def _decoder(width_in: int, width_out: int) -> nn.Sequential:
    """Doubles the sides where it narrows."""
    stride = width_in // width_out
    middle = width_in // 4
    enlarge = nn.ConvTranspose3d(middle, middle, 3, stride, padding=1, output_padding=stride - 1, bias=False)
    return nn.Sequential(
        *_rectified(_convolution(width_in, middle, 1)),
        *_rectified(enlarge),
        *_rectified(_convolution(middle, width_out, 1)),
    )


def _convolution(width_in: int, width_out: int, kernel: int, stride: int = 1) -> nn.Conv3d:
    return nn.Conv3d(width_in, width_out, kernel, stride, padding=kernel // 2, bias=False)


def _rectified(layer: nn.Conv3d | nn.ConvTranspose3d) -> list[nn.Module]:
    return [layer, _InstanceNorm(), nn.ReLU(inplace=True)]
