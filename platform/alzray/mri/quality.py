"""How well a registered brain matches the template, in numbers and as a picture."""

from __future__ import annotations

import functools

import numpy as np

from alzray.mri.resample import resample
from alzray.mri.scan import Scan, dice
from alzray.mri.template import mni_grid, template, template_mask

QC_GRID = mni_grid(3.0)
_PREVIEW_PLANES = [
    mni_grid(1.5).cropped(
        tuple(slice(at, at + 1) if axis == cut else slice(0, n) for axis, n in enumerate((121, 145, 121)))
    )
    for cut, at in enumerate((56, 70, 54))
]
# Atrophy enlarges the ventricles, so this ellipsoid around them is left out of the correlation.
_VENTRICLE_CENTRE_MM, _VENTRICLE_RADII_MM = (0.0, -18.0, 14.0), (45.0, 65.0, 32.0)


def measure_quality(brain: Scan, mask: Scan, head: Scan, to_scan: np.ndarray) -> dict[str, float]:
    """Measures of the affine fit. `head` is the whole scan, for its field of view."""
    target, target_mask, compared = _reference()
    moved = resample(brain, QC_GRID, to_scan)
    moved_mask = resample(mask, QC_GRID, to_scan, antialias=False) > 0.5
    field = head.grid.with_shape((32, 32, 32))
    in_view = resample(Scan(np.ones(field.shape), field.affine), QC_GRID, to_scan, nearest=True) > 0
    stretch = np.linalg.svd(to_scan[:3, :3], compute_uv=False)
    return {
        "overlap": float(dice(moved_mask, target_mask)),
        "correlation": float(np.corrcoef(moved[compared], target[compared])[0, 1]) if moved[compared].any() else 0.0,
        "coverage": float(in_view[target_mask].mean()),
        "distortion": float(stretch.max() / stretch.min()),
    }


@functools.cache
def _reference() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mask = resample(template_mask(), QC_GRID, antialias=False) > 0.5
    points = np.moveaxis(np.indices(QC_GRID.shape), 0, -1) * QC_GRID.spacing_mm + QC_GRID.affine[:3, 3]
    outside_ventricles = (((points - _VENTRICLE_CENTRE_MM) / _VENTRICLE_RADII_MM) ** 2).sum(-1) > 1
    return resample(template(), QC_GRID), mask, mask & outside_ventricles


def preview(brain: Scan, to_scan: np.ndarray) -> np.ndarray:
    """Three planes of the stripped brain side by side, as (height, width, 3) bytes, with the template's outline."""
    planes = [resample(brain, plane, to_scan, antialias=False).squeeze() for plane in _PREVIEW_PLANES]
    picture = _side_by_side(planes)
    grey = np.clip(picture / max(float(np.percentile(picture, 99.5)), 1e-12), 0, 1) * 255
    return np.where(_outline()[..., None], (255, 80, 40), grey[..., None]).astype(np.uint8)


def _side_by_side(planes: list[np.ndarray]) -> np.ndarray:
    height = max(plane.shape[1] for plane in planes)
    return np.hstack([np.pad(np.rot90(plane), ((height - plane.shape[1], 0), (0, 0))) for plane in planes])


@functools.cache
def _outline() -> np.ndarray:
    planes = [resample(template_mask(), plane, nearest=True).squeeze() for plane in _PREVIEW_PLANES]
    inside = _side_by_side(planes) > 0
    return (inside != np.roll(inside, 1, axis=0)) | (inside != np.roll(inside, 1, axis=1))
