"""Brain extraction with deepbet's two networks, at their own sizes.

They resize whatever they are given to a cube, and take the neck for brain once the head fills too little of it. So they
are shown only the skull.
"""

from __future__ import annotations

import functools
import warnings
from typing import Any

import numpy as np
import torch

from alzray.basics.device import default_device
from alzray.basics.errors import BadFile
from alzray.mri.head import skull_box
from alzray.mri.resample import resample
from alzray.mri.scan import Grid, Scan, axis_aligned

_UPRIGHT_GRID = Grid((200, 240, 200), axis_aligned(np.ones(3), np.array([-100.0, -136.0, -96.0])))  # in MNI space
_MOST_TILT_DEG = 25.0
_BRAINSTEM_MM2 = 500.0  # the mask may leave the box through the brainstem, but nowhere else


@functools.cache
def _extractor(device: torch.device) -> Any:
    from deepbet import BrainExtraction

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # deepbet's weights are TorchScript
        return BrainExtraction(no_gpu=device.type == "cpu")


def extract_brain(head: Scan) -> np.ndarray:
    """The mask of a whole-head scan in RAS order: the brain, with the fluid in it and around it."""
    box = skull_box(head)
    mask = np.zeros(head.data.shape, dtype=bool)
    mask[box] = _mask_of(head.cropped(box).data)
    return mask


def needs_second_look(mask: Scan, head: Scan, to_scan: np.ndarray) -> bool:
    """Whether the head lies far from the networks' usual pose, or the brain goes on below the box that they saw."""
    left, _, right = np.linalg.svd(np.linalg.inv(head.affine[:3, :3] / head.grid.spacing_mm) @ to_scan[:3, :3])
    tilt_deg = np.degrees(np.arccos(np.clip((np.trace(left @ right) - 1) / 2, -1, 1)))
    floor = skull_box(head)[2].start
    cut_mm2 = np.count_nonzero(mask.data[:, :, floor]) * head.grid.spacing_mm[:2].prod() if floor else 0
    return bool(tilt_deg > _MOST_TILT_DEG or cut_mm2 > _BRAINSTEM_MM2)


def extract_brain_upright(head: Scan, to_scan: np.ndarray) -> np.ndarray:
    """Like `extract_brain`, with the head first turned into the template's pose."""
    upright = Scan(_mask_of(resample(head, _UPRIGHT_GRID, to_scan)), _UPRIGHT_GRID.affine)
    return resample(upright, head.grid, np.linalg.inv(to_scan), antialias=False) > 0.5


def _mask_of(voxels: np.ndarray) -> np.ndarray:
    extractor = _extractor(default_device())
    try:
        return np.asarray(extractor.postprocess(extractor.run_model(voxels) > 0.5))
    except (AssertionError, ValueError):  # deepbet's two ways to say that its mask is empty
        raise BadFile("brain extraction found no brain") from None


def looks_stripped(scan: Scan) -> bool:
    """Whether the background is exactly zero around something no larger than a brain."""
    filled = int(np.count_nonzero(scan.data))
    return filled * scan.grid.voxel_ml < 2200 and filled < 0.7 * scan.data.size


def mask_of_stripped(scan: Scan) -> np.ndarray:
    import fill_voids

    return np.asarray(fill_voids.fill(scan.data != 0), dtype=bool)
