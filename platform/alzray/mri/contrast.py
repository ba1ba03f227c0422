"""Whether a registered brain has the contrast of a plain T1 scan."""

from __future__ import annotations

import numpy as np

from alzray.mri.resample import as_tensor, resample, smooth
from alzray.mri.scan import Grid, Scan, axis_aligned

_TISSUE_PERCENTILES = (25, 55, 88)  # in the template, cortex lies between the first two, white matter above the last
_LEVEL_PERCENTILE = 60  # atrophy puts fluid in the place of some tissue, which must not pass for contrast
# Boxes in MNI millimetres, each from one corner to the other: the deep veins, and the choroid plexus on each side.
# They keep clear of the arteries, which can be bright without an agent.
_VESSEL_BOXES = (((-8, -64, 0), (8, -12, 18)), ((-38, -50, 0), (-16, -24, 24)), ((16, -50, 0), (38, -24, 24)))
_DENOISING_SIGMA_MM = 0.7
_ENHANCED = 1.3  # times white matter


def tissue_levels(moved: np.ndarray, template: np.ndarray) -> tuple[float, float]:
    """A brain's intensity where the template has cortex, and where it has white matter. Both give the same voxels."""
    grey_from, grey_to, white_from = np.percentile(template, _TISSUE_PERCENTILES)
    grey = moved[(moved > 0) & (template > grey_from) & (template < grey_to)]
    white = moved[(moved > 0) & (template > white_from)]
    if not (len(grey) and len(white)):
        return 0.0, 0.0
    return float(np.percentile(grey, _LEVEL_PERCENTILE)), float(np.percentile(white, _LEVEL_PERCENTILE))


def enhanced_ml(brain: Scan, to_scan: np.ndarray, white: float) -> float:
    """How much is far brighter than white matter in the places where gadolinium collects."""
    voxels = 0
    for start, end in _VESSEL_BOXES:
        box = Grid(tuple(np.subtract(end, start).tolist()), axis_aligned(np.ones(3), np.array(start, dtype=float)))
        values = smooth(as_tensor(resample(brain, box, to_scan, antialias=False)), [_DENOISING_SIGMA_MM] * 3)
        voxels += int((values > _ENHANCED * white).sum())
    return voxels / 1000
