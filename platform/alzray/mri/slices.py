"""Choosing 2D slices from a stripped volume in RAS order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from alzray.basics.errors import BadFile
from alzray.mri.scan import bounding_box

PLANE_AXES = {"sagittal": 0, "coronal": 1, "axial": 2}


def slices_of(volume: np.ndarray, plane: str) -> np.ndarray:
    """Every slice as an upright picture: (slices, rows, columns), superior or anterior at the top."""
    return np.rot90(np.moveaxis(volume, PLANE_AXES[plane], 0), axes=(1, 2))


def by_entropy(slices: np.ndarray, segments: Sequence[int], of_segments: int = 15) -> np.ndarray:
    """The brain's extent is cut into segments; from each of `segments` (from 1), the slice of highest entropy."""
    extent = bounding_box(slices != 0)[0]
    if extent.stop - extent.start < of_segments:
        raise BadFile(f"the brain spans {extent.stop - extent.start} slices, too few for {of_segments} segments")
    pieces = np.array_split(np.arange(extent.start, extent.stop), of_segments)
    limits = float(slices.min()), float(slices.max())
    return np.array([max(pieces[n - 1], key=lambda index: _entropy(slices[index], limits)) for n in segments])


def by_pixel_count(slices: np.ndarray, count: int) -> np.ndarray:
    """The `count` slices with the most brain in them, in anatomical order."""
    if count > len(slices):
        raise BadFile(f"the volume has {len(slices)} slices, fewer than `count` ({count}); use a finer `spacing_mm`")
    return np.sort(np.argsort(-np.count_nonzero(slices, axis=(1, 2)), kind="stable")[:count])


def padded_square(slices: np.ndarray, side: int) -> np.ndarray:
    gaps = [side - n for n in slices.shape[1:]]
    return np.pad(slices, [(0, 0), *((gap // 2, gap - gap // 2) for gap in gaps)])


def _entropy(picture: np.ndarray, limits: tuple[float, float]) -> float:
    counts = np.histogram(picture, bins=256, range=limits)[0]
    shares = counts[counts > 0] / picture.size
    return float(-(shares * np.log2(shares)).sum())
