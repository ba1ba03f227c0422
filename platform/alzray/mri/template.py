"""The MNI template (ICBM 2009a symmetric, brain only, as nilearn ships it) and the standard output grid."""

from __future__ import annotations

import functools
import importlib.util
import math
from pathlib import Path

import numpy as np

from alzray.mri.read import read_scan
from alzray.mri.scan import Grid, Scan, axis_aligned

# SPM's and CAT12's field of view, which gives their 121 x 145 x 121 grid at 1.5 mm.
_CORNER_MM = np.array([-90.0, -126.0, -72.0])
_EXTENT_MM = np.array([180.0, 216.0, 180.0])
_BRAIN_THRESHOLD = 0.2  # nilearn's own, for its brain mask


@functools.cache
def template() -> Scan:
    """The 1 mm template, scaled to a maximum of 1."""
    return template_map("t1")


def template_map(name: str) -> Scan:
    """The template's "t1", or its probabilities of grey matter, "gm", or of white matter, "wm"."""
    # Importing nilearn costs every worker a second or two, and only its file is needed.
    spec = importlib.util.find_spec("nilearn")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("nilearn")
    scan = read_scan(Path(spec.origin).parent / f"datasets/data/mni_icbm152_{name}_tal_nlin_sym_09a_converted.nii.gz")
    return Scan(np.ascontiguousarray(scan.data / scan.data.max()), scan.affine)


def template_mask() -> Scan:
    return Scan(template().data > _BRAIN_THRESHOLD, template().affine)


def mni_grid(spacing_mm: float, shape: tuple[int, ...] | None = None) -> Grid:
    """The standard field of view in voxels of `spacing_mm`, or else cut into `shape` voxels."""
    if shape is not None:
        return Grid(tuple(shape), axis_aligned(_EXTENT_MM / (np.array(shape) - 1), _CORNER_MM))
    # The 1e-6 keeps rounding from adding a voxel where the spacing divides the extent exactly.
    sides = tuple(math.ceil(extent / spacing_mm - 1e-6) + 1 for extent in _EXTENT_MM)
    return Grid(sides, axis_aligned(np.full(3, spacing_mm), _CORNER_MM))
