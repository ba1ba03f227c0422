"""Where the skull is in a scan's field of view."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from alzray.basics.errors import BadFile
from alzray.mri.resample import shrink
from alzray.mri.scan import Scan, bounding_box

_SPACING_MM = 4.0
_TISSUE_LEVEL = 0.15  # of the way from the background's intensity to the brightest tissue's
_LEAST_CROWN_MM2 = 500.0  # a smaller cross-section is a marker or a ghost, and not the top of the head
_VAULT_DEPTH_MM = 100.0  # this far under the crown there is no neck or shoulder, so it shows the head's middle
# From the crown to the sides of a box that holds the largest skull at any tilt: right, anterior and superior.
_BEFORE_MM, _AFTER_MM = np.array([95.0, 120.0, 170.0]), np.array([95.0, 120.0, 12.0])


def skull_box(scan: Scan) -> tuple[slice, ...]:
    """A box of a head's size that hangs from the crown, for a scan in RAS order. It leaves out the neck and the air."""
    crown = (np.linalg.inv(scan.affine) @ _crown_mm(scan))[:3]
    starts = np.maximum(crown - _BEFORE_MM / scan.grid.spacing_mm, 0).astype(int)
    stops = np.minimum(crown + _AFTER_MM / scan.grid.spacing_mm, scan.data.shape).astype(int)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(starts, stops, strict=True))


def _crown_mm(scan: Scan) -> np.ndarray:
    coarse = shrink(scan, _SPACING_MM)
    background, brightest = np.percentile(coarse.data, [2, 98])
    tissue = ndimage.binary_opening(coarse.data > background + _TISSUE_LEVEL * (brightest - background))
    pieces, _ = ndimage.label(tissue)
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    head = tissue & (pieces == sizes.argmax())
    width, depth, height = coarse.grid.spacing_mm
    levels = np.flatnonzero(head.sum(axis=(0, 1)) * width * depth >= _LEAST_CROWN_MM2)
    if not len(levels):
        raise BadFile("no head stands out from the background; give a T1 magnitude image")
    top = levels[-1] + 1
    head[:, :, : max(0, top - round(_VAULT_DEPTH_MM / height))] = False
    across, along, _ = bounding_box(head)
    return coarse.affine @ [(across.start + across.stop - 1) / 2, (along.start + along.stop - 1) / 2, top - 0.5, 1]
