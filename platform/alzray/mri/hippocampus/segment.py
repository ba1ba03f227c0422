"""From a scan's two temporal crops to hippocampus masks and volumes."""

from __future__ import annotations

import functools
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from scipy import ndimage

from alzray.basics.device import default_device
from alzray.basics.errors import BadFile
from alzray.mri.hippocampus.network import HippocampusUnet
from alzray.mri.resample import as_tensor, resample
from alzray.mri.scan import Grid, Scan
from alzray.mri.temporal import CROP_GRIDS

WEIGHTS = Path(__file__).with_name("weights.safetensors")
_LEAST_ML = 0.5  # far below the most atrophied hippocampus


@functools.lru_cache(maxsize=1)
def load_unet(weights: Path = WEIGHTS) -> HippocampusUnet:
    unet = HippocampusUnet()
    unet.load_state_dict(load_file(weights))
    return unet.to(default_device()).eval()


@torch.no_grad()
def probabilities(crops: np.ndarray, weights: Path = WEIGHTS) -> np.ndarray:
    """For (crops, X, Y, Z), each voxel's probability of being hippocampus; 0 away from the largest piece."""
    found = load_unet(weights)(as_tensor(np.array(crops))[:, None]).sigmoid()[:, 0].cpu().numpy()
    for crop in found:
        pieces, count = ndimage.label(crop > 0.5)
        if count > 1:
            crop *= ndimage.binary_dilation(pieces == np.bincount(pieces.ravel())[1:].argmax() + 1)
    return found


def volumes(found: np.ndarray, to_scan: np.ndarray, intracranial: float) -> dict[str, float]:
    """Volumes in the scan's own space, from the left and right crops' `probabilities`."""
    scale = abs(float(np.linalg.det(to_scan[:3, :3])))
    left, right = (np.count_nonzero(side > 0.5) * scale / 1000 for side in found)
    if min(left, right) < _LEAST_ML:
        raise BadFile(f"no {'left' if left < right else 'right'} hippocampus was found")
    absolute = {"left": left, "right": right, "total": left + right}
    return {
        **{f"{side}_ml": float(ml) for side, ml in absolute.items()},
        **{f"{side}_per_icv": float(ml / intracranial) for side, ml in absolute.items()},
        "icv_ml": intracranial,
    }


def label_map(found: np.ndarray, to_scan: np.ndarray, grid: Grid) -> Scan:
    """1 for left and 2 for right, on the scan's own `grid`."""
    labels = np.zeros(grid.shape, dtype=np.uint8)
    for value, (side, crop) in enumerate(zip(found, CROP_GRIDS, strict=True), start=1):
        placed = Scan(side, to_scan @ crop.affine)
        corners = np.array([[*corner, 1] for corner in np.ndindex(2, 2, 2)]) * [*crop.shape, 1]
        indices = (np.linalg.inv(grid.affine) @ placed.affine @ corners.T)[:3]
        low, high = (
            np.clip(end, 0, grid.shape).astype(int) for end in (indices.min(axis=1) - 1, indices.max(axis=1) + 2)
        )
        box = tuple(map(slice, low, high))
        labels[box][resample(placed, grid.cropped(box), antialias=False) > 0.5] = value
    return Scan(labels, grid.affine)
