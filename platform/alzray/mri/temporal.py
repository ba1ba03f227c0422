"""The two boxes in MNI space that hold the hippocampi, at 1 mm."""

from __future__ import annotations

import numpy as np

from alzray.mri.resample import resample
from alzray.mri.scan import Grid, Scan

CROP_SHAPE = (40, 56, 40)
_CENTRE_MM = (26.0, -22.0, -13.0)
_TILT = np.radians(22)  # the hippocampus slopes down towards its head


def _crop_grid(side: int) -> Grid:
    affine = np.eye(4)
    affine[:3, :3] = [[-side, 0, 0], [0, np.cos(_TILT), np.sin(_TILT)], [0, -np.sin(_TILT), np.cos(_TILT)]]
    affine[:3, 3] = np.multiply(_CENTRE_MM, (side, 1, 1)) - affine[:3, :3] @ (np.array(CROP_SHAPE) - 1) / 2
    return Grid(CROP_SHAPE, affine)


# Left, then right. The right box runs mirrored, so that both crops look like a left hippocampus.
CROP_GRIDS = (_crop_grid(-1), _crop_grid(1))


def temporal_crops(brain: Scan, to_scan: np.ndarray) -> np.ndarray:
    """(2, X, Y, Z), sampled straight from the scan so that the study's spacing does not blur them."""
    return np.stack([normalised(resample(brain, grid, to_scan)) for grid in CROP_GRIDS])


def normalised(crop: np.ndarray) -> np.ndarray:
    """Scaled so that white matter is about 1, whatever the scanner's units."""
    return np.clip(crop / max(float(np.percentile(crop, 95)), 1e-12), 0, 1.3).astype(np.float32)
