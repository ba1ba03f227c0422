"""N4 bias-field correction."""

from __future__ import annotations

import numpy as np

from alzray.basics.errors import BadFile
from alzray.mri.n4 import log_bias_field
from alzray.mri.resample import enlarge, shrink
from alzray.mri.scan import Scan

_FIT_SPACING_MM = 6.0  # the field is smooth, so a coarse grid finds the same one
_ITERATIONS = [25, 25, 25]
_MIN_BRAIN_SHARE = 0.9  # a coarse voxel is fitted only if this much of it is brain
_MIN_FITTED_VOXELS = 100


def correct_bias(scan: Scan, mask: np.ndarray) -> Scan:
    """Divides `scan` by the smooth field that N4 estimates inside `mask`."""
    coarse = shrink(scan, _FIT_SPACING_MM).data
    brain_share = shrink(Scan(mask, scan.affine), _FIT_SPACING_MM).data
    inside = (brain_share > _MIN_BRAIN_SHARE) & (coarse > 0)
    if inside.sum() < _MIN_FITTED_VOXELS:
        raise BadFile("the brain mask holds too few positive voxels for bias correction")
    log_field = log_bias_field(coarse / coarse[inside].mean(), inside, _ITERATIONS)
    gain = np.exp(log_field[inside].mean() - log_field)
    return Scan(scan.data * enlarge(gain, scan.data.shape), scan.affine)
