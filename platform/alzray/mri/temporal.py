"""The two boxes in MNI space that hold the hippocampi, at 1 mm."""

from __future__ import annotations

import numpy as np

from alzray.mri.resample import resample
from alzray.mri.scan import Grid, Scan, axis_aligned

CROP_SHAPE = (40, 56, 48)
# Left, then right. The right box runs mirrored, so that both crops look like a left hippocampus.
CROP_GRIDS = tuple(
    Grid(CROP_SHAPE, axis_aligned(np.array([-side, 1.0, 1.0]), np.array([side * 46.0, -50.0, -37.0])))
    for side in (-1, 1)
)


def temporal_crops(brain: Scan, to_scan: np.ndarray) -> np.ndarray:
    """(2, X, Y, Z), sampled straight from the scan so that the study's spacing does not blur them."""
    return np.stack([normalised(resample(brain, grid, to_scan)) for grid in CROP_GRIDS])


def normalised(crop: np.ndarray) -> np.ndarray:
    """Scaled so that white matter is about 1, whatever the scanner's units."""
    return np.clip(crop / max(float(np.percentile(crop, 95)), 1e-12), 0, 2).astype(np.float32)
