"""The two boxes in MNI space that hold the hippocampi, at 1 mm."""

from __future__ import annotations

import numpy as np

from alzray.mri.resample import resample
from alzray.mri.scan import Grid, Scan

CROP_SHAPE = (40, 56, 40)
_RIGHT_CENTRE_MM = (26.0, -22.0, -13.0)
_TILT = np.radians(22)  # the hippocampus slopes down towards its head
_WHITE_MATTER_PERCENTILE = 95
_MAX_INTENSITY = 1.3  # relative to white matter


def _crop_grid(x_sign: int) -> Grid:
    """The box on the left if `x_sign` is -1, and on the right if it is 1."""
    cos, sin = np.cos(_TILT), np.sin(_TILT)
    centre_mm = np.multiply(_RIGHT_CENTRE_MM, (x_sign, 1, 1))
    last_voxel = np.array(CROP_SHAPE) - 1
    affine = np.eye(4)
    affine[:3, :3] = [[-x_sign, 0, 0], [0, cos, sin], [0, -sin, cos]]
    affine[:3, 3] = centre_mm - affine[:3, :3] @ last_voxel / 2
    return Grid(CROP_SHAPE, affine)


# Left, then right. The right box runs mirrored, so that both crops look like a left hippocampus.
CROP_GRIDS = (_crop_grid(x_sign=-1), _crop_grid(x_sign=1))


def temporal_crops(brain: Scan, to_scan: np.ndarray) -> np.ndarray:
    """Cuts both crops, as (2, X, Y, Z). They come straight from the scan, so a study's spacing does not blur them."""
    return np.stack([normalised(resample(brain, grid, to_scan)) for grid in CROP_GRIDS])


def normalised(crop: np.ndarray) -> np.ndarray:
    """Scales a crop so that white matter is about 1, whatever the scanner's units."""
    white_matter = max(float(np.percentile(crop, _WHITE_MATTER_PERCENTILE)), 1e-12)
    return np.clip(crop / white_matter, 0, _MAX_INTENSITY).astype(np.float32)
