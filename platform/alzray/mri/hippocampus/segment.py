"""From a scan's two temporal crops to hippocampus masks and volumes."""

from __future__ import annotations

import functools
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from scipy import ndimage

from alzray.basics.batching import batched
from alzray.basics.device import default_device
from alzray.mri.hippocampus.network import HippocampusUnet
from alzray.mri.resample import as_tensor, resample
from alzray.mri.scan import Grid, Scan
from alzray.mri.temporal import CROP_GRIDS

WEIGHTS = Path(__file__).with_name("weights.safetensors")


@functools.lru_cache(maxsize=1)
def load_unet(weights: Path = WEIGHTS) -> HippocampusUnet:
    unet = HippocampusUnet()
    unet.load_state_dict(load_file(weights))
    return unet.to(default_device()).eval()


@torch.no_grad()
def probabilities(crops: np.ndarray, weights: Path = WEIGHTS) -> np.ndarray:
    """Gives each voxel of (crops, X, Y, Z) its probability of being hippocampus.

    If a crop holds several separate pieces, all but the largest and its rim are set to 0.
    """
    batch = as_tensor(np.array(crops))[:, None]
    logits = batched(load_unet(weights), batch)
    found = logits.sigmoid()[:, 0].cpu().numpy()
    for crop in found:
        pieces, count = ndimage.label(crop > 0.5)
        if count > 1:
            sizes = np.bincount(pieces.ravel())
            sizes[0] = 0  # label 0 is the background
            kept = ndimage.binary_dilation(pieces == sizes.argmax())
            crop[~kept] = 0
    return found


def volumes(found: np.ndarray, to_scan: np.ndarray, intracranial: float) -> dict[str, float]:
    """Measures the volumes in the scan's own space, from the left and right crops' `probabilities`."""
    voxel_mm3 = abs(float(np.linalg.det(to_scan[:3, :3])))  # a crop's voxel is 1 mm a side in MNI space
    left, right = (np.count_nonzero(crop > 0.5) * voxel_mm3 / 1000 for crop in found)
    total = left + right
    return {
        "left_ml": float(left),
        "right_ml": float(right),
        "total_ml": float(total),
        "left_per_icv": float(left / intracranial),
        "right_per_icv": float(right / intracranial),
        "total_per_icv": float(total / intracranial),
        "icv_ml": intracranial,
    }


def label_map(found: np.ndarray, to_scan: np.ndarray, grid: Grid) -> Scan:
    """Labels the left hippocampus 1 and the right 2, on the scan's own `grid`."""
    labels = np.zeros(grid.shape, dtype=np.uint8)
    for label, (crop, crop_grid) in enumerate(zip(found, CROP_GRIDS, strict=True), start=1):
        placed = Scan(crop, to_scan @ crop_grid.affine)
        box = grid.box_around(placed.grid)
        inside = resample(placed, grid.cropped(box), antialias=False) > 0.5
        labels[box][inside] = label
    return Scan(labels, grid.affine)
