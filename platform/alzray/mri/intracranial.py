"""Intracranial volume, in mL in the scan's own space."""

from __future__ import annotations

import functools

import numpy as np

from alzray.mri.scan import Scan
from alzray.mri.template import template_mask

# The mean ratio of the two measures below in whole IXI heads. The template's mask lacks the fluid around the brain.
_FLUID_ALLOWANCE = 1.04


def intracranial_ml(mask: Scan, to_scan: np.ndarray, is_own_mask: bool) -> float:
    """Measures the mask if it is our own, and the scaled template if it is not.

    Our own mask follows the inside of the skull. Another tool's may hug the cortex, and so shrink with atrophy.
    """
    if is_own_mask:
        return float(np.count_nonzero(mask.data) * mask.grid.voxel_ml)
    return _FLUID_ALLOWANCE * scaled_template_ml(to_scan)


def scaled_template_ml(to_scan: np.ndarray) -> float:
    """Estimates head size as the template's volume once it is fitted to the scan (Buckner et al., 2004)."""
    return abs(float(np.linalg.det(to_scan[:3, :3]))) * _template_ml()


@functools.cache
def _template_ml() -> float:
    mask = template_mask()
    return float(np.count_nonzero(mask.data) * mask.grid.voxel_ml)
