"""A picture of a label map on its brain, for the page of quality control."""

from __future__ import annotations

import numpy as np

from alzray.mri.quality import in_grey, side_by_side
from alzray.mri.regions.atlas import NUMBERS, among
from alzray.mri.resample import resample
from alzray.mri.scan import Grid, Scan, axis_aligned

_BOX = Grid((151, 186, 156), axis_aligned(np.ones(3), np.array([-75.0, -110.0, -70.0])))
_PLANES_MM = (-26, -20, 10)  # through the left hippocampus, through both, and through the ventricles
_OPACITY = 0.4
_FIXED_COLOURS = {"hippocampus": (255, 220, 0), "amygdala": (255, 40, 40), "fluid": (40, 130, 255)}


def overlay(brain: Scan, labels: Scan, to_scan: np.ndarray) -> np.ndarray:
    """Three planes side by side, as (height, width, 3) bytes. White matter is left bare."""
    planes = [_plane(axis, place_mm) for axis, place_mm in enumerate(_PLANES_MM)]
    grey = in_grey(side_by_side([resample(brain, plane, to_scan, antialias=False).squeeze() for plane in planes]))
    numbers = side_by_side([resample(labels, plane, to_scan, nearest=True).squeeze() for plane in planes]).astype(int)
    opacity = _OPACITY * among("cortex", "nucleus", "fluid")[numbers, None]
    return (grey[..., None] * (1 - opacity) + _colours()[numbers] * opacity).astype(np.uint8)


def _plane(axis: int, place_mm: int) -> Grid:
    box = [slice(0, side) for side in _BOX.shape]
    index = place_mm - int(_BOX.affine[axis, 3])
    box[axis] = slice(index, index + 1)
    return _BOX.cropped(tuple(box))


def _colours() -> np.ndarray:
    colours = np.random.default_rng(0).integers(30, 230, (NUMBERS, 3))
    for name, colour in _FIXED_COLOURS.items():
        colours[among(name)] = colour
    return colours
