"""deepbet's two steps, kept apart: its first network finds the brain roughly, and its second outlines it.

The second takes several times as long, so a head's pose is checked between them.
"""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import fill_voids
import numpy as np
import torch
from torch.nn import functional as F

from alzray.basics.batching import batched
from alzray.basics.device import default_device
from alzray.basics.errors import BadFile
from alzray.mri.linknet import load_linknet
from alzray.mri.resample import as_tensor

_ROUGH_SIDE, _EXACT_SIDE = 128, 256  # of the cubes that the networks were trained on
_BOX_MARGIN = 0.1  # of the rough brain's size, on each side
_CLIPPED_SHARE = 0.005  # of the intensities, at each end
_TRAINED_MEAN, _TRAINED_SD = 0.449, 0.226  # of the cubes that the networks take
_NO_BRAIN = "brain extraction found no brain"


class Glance:
    """The first network's look at the voxels of a head, in RAS order."""

    def __init__(self, voxels: np.ndarray, side: int = _ROUGH_SIDE) -> None:
        self._deepbet = _deepbet(default_device())
        self._head = as_tensor(voxels)
        self._small_head = _resized(self._head, (side,) * 3)
        values = self._small_head.cpu().numpy()  # torch would sort them all
        self._darkest, self._brightest = np.quantile(values, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]).tolist()
        self._rough_mask = _largest_piece(self._found_by(self._deepbet.bbox_model, self._small_head))

    def rough_brain(self) -> np.ndarray:
        """The stripped brain, in a cube with the head's field of view."""
        return (self._small_head - self._darkest).clamp(min=0).cpu().numpy() * self._rough_mask

    def exact_mask(self, side: int = _EXACT_SIDE) -> np.ndarray:
        """On the head's own voxels."""
        try:
            box = self._deepbet.get_bbox_with_margin(
                torch.tensor(self._rough_mask).float(), self._head.shape, _BOX_MARGIN
            )
        except AssertionError:  # how deepbet says that the rough mask is too small
            raise BadFile(_NO_BRAIN) from None
        around = self._head[box]
        found = self._found_by(self._deepbet.model, _resized(around, (side,) * 3))
        mask = np.zeros(self._head.shape, dtype=bool)
        mask[box] = fill_voids.fill(_largest_piece(_resized(found, around.shape)))
        return mask

    def _found_by(self, network: torch.nn.Module, cube: torch.Tensor) -> torch.Tensor:
        """Each voxel's probability of being brain."""
        # In place, since deepbet's own scaling takes a tenth as long as its network.
        cube = (cube - self._darkest).div_(self._brightest - self._darkest).clamp_(0, 1)
        cube -= cube.mean()
        spread = torch.linalg.vector_norm(cube, dim=-1).square().sum().div(cube.numel() - 1).sqrt()
        return batched(network, cube.mul_(_TRAINED_SD / spread).add_(_TRAINED_MEAN)[None, None])[0, 0]


@functools.cache
def _deepbet(device: torch.device) -> Any:
    from deepbet import BrainExtraction
    from deepbet.utils import DATA_PATH

    class Extraction(BrainExtraction):
        def __init__(self) -> None:  # deepbet's own calls torch.jit.load
            self.bbox_model = load_linknet(Path(DATA_PATH, "models/bbox_model.pt")).to(device)
            self.model = load_linknet(Path(DATA_PATH, "models/model.pt")).to(device)

    return Extraction()


def _resized(volume: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    return F.interpolate(volume[None, None], shape, mode="nearest-exact")[0, 0]


def _largest_piece(probabilities: torch.Tensor) -> np.ndarray:
    from deepbet.utils import keep_largest_connected_component

    mask = (probabilities > 0.5).cpu().numpy()
    if not mask.any():
        raise BadFile(_NO_BRAIN)
    return np.asarray(keep_largest_connected_component(mask))
