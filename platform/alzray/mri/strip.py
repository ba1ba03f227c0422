"""Brain extraction with deepbet's two networks, at their own sizes.

The networks resize whatever they are given to a cube. If the head fills too little of that cube, they take the neck for
brain. So they are shown only a box around the skull.
"""

from __future__ import annotations

import numpy as np

from alzray.mri.glance import Glance
from alzray.mri.negatives import without_ringing
from alzray.mri.register import register_roughly
from alzray.mri.resample import resample
from alzray.mri.scan import Grid, Scan, axis_aligned, bounding_box

_UPRIGHT_GRID = Grid((200, 240, 200), axis_aligned(np.ones(3), np.array([-100.0, -136.0, -96.0])))  # in MNI space
_MAX_TILT_DEG = 25.0
_ROUGH_TILT_ERROR_DEG = 2.0  # a head so near the limit is turned at once, since a second look would double its time
_BRAINSTEM_MM2 = 500.0  # the mask may leave the box through the brainstem, but nowhere else
_ROUGH_SIDE_OF_VERSION_1, _EXACT_SIDE_OF_VERSION_1 = 96, 192
_MAX_STRIPPED_ML = 2200
_MAX_STRIPPED_SHARE = 0.7  # of the field of view
_FAINTEST_SHARE = 1e-3  # of the brightest tissue


def extract_brain(head: Scan, skull: tuple[slice, ...], may_turn: bool) -> tuple[np.ndarray, bool]:
    """Masks the brain, with the fluid in it and around it. `head` is in RAS order, and `skull` is its `skull_box`.

    With `may_turn`, a tilted head is first turned upright. Returns the mask, and whether that was done.
    """
    boxed = head.cropped(skull)
    glance = Glance(boxed.data)
    if may_turn:
        rough_brain = glance.rough_brain()
        to_scan = register_roughly(Scan(rough_brain, boxed.grid.with_shape(rough_brain.shape).affine))
        if _tilt_deg(head.grid, to_scan) > _MAX_TILT_DEG - _ROUGH_TILT_ERROR_DEG:
            return extract_brain_upright(head, to_scan), True
    mask = np.zeros(head.data.shape, dtype=bool)
    mask[skull] = glance.exact_mask()
    return mask, False


def extract_brain_as_version_1(head: Scan) -> np.ndarray:
    """For models that were trained on it. It looks at the whole field of view, and so can fail on a long neck."""
    return Glance(head.data, _ROUGH_SIDE_OF_VERSION_1).exact_mask(_EXACT_SIDE_OF_VERSION_1)


def needs_second_look(mask: Scan, skull: tuple[slice, ...], to_scan: np.ndarray) -> bool:
    """Whether the head lies far from the networks' usual pose, or the brain goes on below the box that they saw."""
    is_tilted = _tilt_deg(mask.grid, to_scan) > _MAX_TILT_DEG
    is_cut_off = _cut_area_mm2(mask, skull) > _BRAINSTEM_MM2
    return is_tilted or is_cut_off


def _tilt_deg(grid: Grid, to_scan: np.ndarray) -> float:
    """The angle between the head's axes and the array's."""
    array_axes = grid.affine[:3, :3] / grid.spacing_mm
    template_to_array = np.linalg.inv(array_axes) @ to_scan[:3, :3]
    left, _, right = np.linalg.svd(template_to_array)
    rotation = left @ right  # without the singular values, no stretch is left
    cosine = (np.trace(rotation) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))


def _cut_area_mm2(mask: Scan, skull: tuple[slice, ...]) -> float:
    """The area in which the mask meets the floor of the box."""
    floor = skull[2].start
    if floor == 0:  # the scan ends here too, so the box has cut nothing off
        return 0.0
    pixel_mm2 = mask.grid.spacing_mm[:2].prod()
    return float(np.count_nonzero(mask.data[:, :, floor]) * pixel_mm2)


def extract_brain_upright(head: Scan, to_scan: np.ndarray) -> np.ndarray:
    """Like `extract_brain`, with the head first turned into the template's pose."""
    upright_head = resample(head, _UPRIGHT_GRID, to_scan)
    upright_mask = Scan(Glance(upright_head).exact_mask(), _UPRIGHT_GRID.affine)
    upright_mask = upright_mask.cropped(bounding_box(upright_mask.data, margin=1))
    in_head = Scan(upright_mask.data, to_scan @ upright_mask.affine)
    box = head.grid.box_around(in_head.grid)
    mask = np.zeros(head.data.shape, dtype=bool)
    mask[box] = resample(in_head, head.grid.cropped(box), antialias=False) > 0.5
    return mask


def looks_stripped(scan: Scan) -> bool:
    """Whether the background is exactly zero around something no larger than a brain."""
    filled = int(np.count_nonzero(scan.data))
    return filled * scan.grid.voxel_ml < _MAX_STRIPPED_ML and filled < _MAX_STRIPPED_SHARE * scan.data.size


def with_clean_background(scan: Scan) -> Scan:
    """A stripped scan that was resliced, or stored as scaled integers, has a background that is only near zero."""
    thinned = scan.data[::3, ::3, ::3]
    faintest = _FAINTEST_SHARE * np.percentile(thinned, 99.5)
    is_tissue = Scan(np.abs(thinned) > faintest, scan.grid.with_shape(thinned.shape).affine)
    if looks_stripped(scan):
        return Scan(without_ringing(scan.data), scan.affine)
    if not looks_stripped(is_tissue):
        return scan
    return Scan(without_ringing(np.where(np.abs(scan.data) > faintest, scan.data, 0)), scan.affine)


def mask_of_stripped(scan: Scan) -> np.ndarray:
    """Masks the non-zero voxels of a stripped scan, and any holes that they enclose."""
    import fill_voids

    return np.asarray(fill_voids.fill(scan.data != 0), dtype=bool)
