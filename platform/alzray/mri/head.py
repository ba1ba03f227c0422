"""Where the skull is in a scan's field of view."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from alzray.basics.errors import BadFile
from alzray.mri.resample import shrink
from alzray.mri.scan import Scan, bounding_box

_SPACING_MM = 4.0
_TISSUE_LEVEL = 0.15  # tissue starts this far along the way from the background's intensity to the brightest
_MIN_CROWN_MM2 = 500.0  # a smaller cross-section is a marker or a ghost, and not the top of the head
_VAULT_DEPTH_MM = 100.0  # down to this depth there is no neck or shoulder to shift the head's middle
# Distances from the crown to the sides of a box that holds the largest skull at any tilt.
_LEFT_BACK_DOWN_MM = np.array([95.0, 120.0, 170.0])
_RIGHT_FRONT_UP_MM = np.array([95.0, 120.0, 12.0])


def skull_box(scan: Scan) -> tuple[slice, ...]:
    """Finds a box around the skull of a scan in RAS order. The box leaves out the neck and most of the air."""
    crown = (np.linalg.inv(scan.affine) @ _crown_mm(scan))[:3]
    starts = np.maximum(crown - _LEFT_BACK_DOWN_MM / scan.grid.spacing_mm, 0).astype(int)
    stops = np.minimum(crown + _RIGHT_FRONT_UP_MM / scan.grid.spacing_mm, scan.data.shape).astype(int)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))


def _crown_mm(scan: Scan) -> np.ndarray:
    """Finds the point at the top of the head and above its middle, as (x, y, z, 1)."""
    coarse = shrink(scan, _SPACING_MM)
    head = _largest_piece_of_tissue(coarse.data)
    width_mm, depth_mm, height_mm = coarse.grid.spacing_mm
    cross_sections_mm2 = head.sum(axis=(0, 1)) * width_mm * depth_mm
    head_levels = np.flatnonzero(cross_sections_mm2 >= _MIN_CROWN_MM2)
    if len(head_levels) == 0:
        raise BadFile("no head stands out from the background; give a T1 magnitude image")
    top = head_levels[-1] + 1
    vault_bottom = max(0, top - round(_VAULT_DEPTH_MM / height_mm))
    head[:, :, :vault_bottom] = False
    x_range, y_range, _ = bounding_box(head)
    middle_x = (x_range.start + x_range.stop - 1) / 2
    middle_y = (y_range.start + y_range.stop - 1) / 2
    return coarse.affine @ [middle_x, middle_y, top - 0.5, 1]


def _largest_piece_of_tissue(volume: np.ndarray) -> np.ndarray:
    background, brightest = np.percentile(volume, [2, 98])
    threshold = background + _TISSUE_LEVEL * (brightest - background)
    tissue = ndimage.binary_opening(volume > threshold)
    pieces, _ = ndimage.label(tissue)
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0  # label 0 is the background
    return tissue & (pieces == sizes.argmax())
