"""How well a registered brain matches the template, in numbers and as a picture."""

from __future__ import annotations

import functools

import numpy as np

from alzray.mri.contrast import enhanced_ml, tissue_levels
from alzray.mri.resample import resample
from alzray.mri.scan import Grid, Scan, dice
from alzray.mri.template import mni_grid, template, template_mask

QC_GRID = mni_grid(3.0)
# Atrophy enlarges the ventricles, so this ellipsoid around them is left out of the correlation.
_VENTRICLE_CENTRE_MM = (0.0, -18.0, 14.0)
_VENTRICLE_RADII_MM = (45.0, 65.0, 32.0)
_PREVIEW_GRID = mni_grid(1.5)
_PREVIEW_SLICES = (56, 70, 54)  # sagittal, coronal and axial, as indices into `_PREVIEW_GRID`
_WHITE_PERCENTILE = 99.5
_OUTLINE_RGB = (255, 80, 40)


def measure_quality(brain: Scan, mask: Scan, head: Scan, to_scan: np.ndarray) -> dict[str, float]:
    """Measures how well the affine `to_scan` fits. `head` is the whole scan, which gives the field of view."""
    target, target_mask, compared = _reference()
    moved = resample(brain, QC_GRID, to_scan)
    moved_mask = resample(mask, QC_GRID, to_scan, antialias=False) > 0.5
    grey, white = tissue_levels(moved[compared], target[compared])
    stretch = np.linalg.svd(to_scan[:3, :3], compute_uv=False)
    return {
        "overlap": float(dice(moved_mask, target_mask)),
        "correlation": _correlation(moved[compared], target[compared]),
        "tissue_contrast": (white - grey) / max(white, grey, 1e-12),
        "enhanced_ml": enhanced_ml(brain, to_scan, white),
        "coverage": float(_in_view(head, to_scan)[target_mask].mean()),
        "distortion": float(stretch.max() / stretch.min()),
    }


def _correlation(moved: np.ndarray, target: np.ndarray) -> float:
    if not moved.any():
        return 0.0
    return float(np.corrcoef(moved, target)[0, 1])


def _in_view(head: Scan, to_scan: np.ndarray) -> np.ndarray:
    """Marks the voxels of `QC_GRID` that lie in the scan's field of view."""
    field = head.grid.with_shape((32, 32, 32))  # only its extent matters, so it can be coarse
    ones = Scan(np.ones(field.shape), field.affine)
    return resample(ones, QC_GRID, to_scan, nearest=True) > 0


@functools.cache
def _reference() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the template, its mask, and the voxels that the correlation compares, all on `QC_GRID`."""
    mask = resample(template_mask(), QC_GRID, antialias=False) > 0.5
    indices = np.moveaxis(np.indices(QC_GRID.shape), 0, -1)
    points_mm = indices * QC_GRID.spacing_mm + QC_GRID.affine[:3, 3]
    offsets_in_radii = (points_mm - _VENTRICLE_CENTRE_MM) / _VENTRICLE_RADII_MM
    outside_ventricles = (offsets_in_radii**2).sum(-1) > 1
    return resample(template(), QC_GRID), mask, mask & outside_ventricles


def preview(brain: Scan, to_scan: np.ndarray) -> np.ndarray:
    """Draws three planes of the brain side by side, with the template's outline, as (height, width, 3) bytes."""
    planes = [resample(brain, plane, to_scan, antialias=False).squeeze() for plane in _preview_planes()]
    grey = in_grey(side_by_side(planes))
    return np.where(_outline()[..., None], _OUTLINE_RGB, grey[..., None]).astype(np.uint8)


def in_grey(picture: np.ndarray) -> np.ndarray:
    """Scales a picture from 0 to 255."""
    white = max(float(np.percentile(picture, _WHITE_PERCENTILE)), 1e-12)
    return np.clip(picture / white, 0, 1) * 255


@functools.cache
def _preview_planes() -> list[Grid]:
    planes = []
    for axis, index in enumerate(_PREVIEW_SLICES):
        box = [slice(0, side) for side in _PREVIEW_GRID.shape]
        box[axis] = slice(index, index + 1)
        planes.append(_PREVIEW_GRID.cropped(tuple(box)))
    return planes


def side_by_side(planes: list[np.ndarray]) -> np.ndarray:
    pictures = [np.rot90(plane) for plane in planes]
    height = max(len(picture) for picture in pictures)
    padded = [np.pad(picture, ((height - len(picture), 0), (0, 0))) for picture in pictures]
    return np.hstack(padded)


@functools.cache
def _outline() -> np.ndarray:
    planes = [resample(template_mask(), plane, nearest=True).squeeze() for plane in _preview_planes()]
    inside = side_by_side(planes) > 0
    return (inside != np.roll(inside, 1, axis=0)) | (inside != np.roll(inside, 1, axis=1))
