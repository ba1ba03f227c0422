"""Synthetic T1 heads, made from the template.

Each has a skull and a scalp, a chosen degree of atrophy, and a random shape, pose, bias field and noise.
"""

from __future__ import annotations

import functools

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from alzray.mri.scan import Scan, axis_aligned
from alzray.mri.template import template

_SPACING_MM = 3
_MARGIN = 8  # voxels, for the scalp
_SKULL_END_VOXELS = 2.5  # distances from the brain
_SCALP_END_VOXELS = 4.5
_MAX_VENTRICLE_GROWTH_VOXELS = 3.0
_VENTRICLE_DEPTH_VOXELS = 11  # dark voxels that are deeper in the brain than this are ventricle
_WARP_KNOTS = 7  # along each axis
# Intensities, on the template's scale from 0 to 1.
_FLUID = 0.25
_SKULL = 0.08
_SCALP = 0.9
_NOISE_SD = 0.015
_BRAIN_ABOVE = 0.2
_VENTRICLE_BELOW = 0.45


def synthetic_head(atrophy: float, generator: np.random.Generator) -> Scan:
    """Makes one head. `atrophy` runs from 0 to 1, and enlarges the ventricles."""
    head, ventricle_distance, affine = _template_head()
    fluid_share = np.clip(_MAX_VENTRICLE_GROWTH_VOXELS * atrophy + 0.5 - ventricle_distance, 0, 1)
    head = head * (1 - fluid_share) + _FLUID * fluid_share
    head = _deform(head, generator)
    head = _add_bias_and_noise(head, generator)
    return Scan((1000 * head).astype(np.int16), affine)


def _deform(head: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Gives the head a random pose, size and shape."""
    rotation = Rotation.from_euler("xyz", generator.normal(0, 3, 3), degrees=True).as_matrix()
    scales = generator.normal(1.06, 0.02, 3)
    warp = [_smooth_displacement(head.shape, generator) for _ in range(3)]
    centre = np.array(head.shape) / 2 + generator.normal(0, 1, 3)
    posed = np.tensordot(rotation * scales, _offsets_from_centre(head.shape), axes=1)
    points = posed + warp + centre[:, None, None, None]
    return ndimage.map_coordinates(head, points, order=1)


def _smooth_displacement(shape: tuple[int, ...], generator: np.random.Generator) -> np.ndarray:
    knots = generator.normal(0, 0.5, (_WARP_KNOTS,) * 3)
    return ndimage.zoom(knots, np.divide(shape, _WARP_KNOTS), order=1)


def _add_bias_and_noise(head: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    slopes = generator.normal(0, 0.002, 3)
    bias_field = np.exp(np.tensordot(slopes, _offsets_from_centre(head.shape), axes=1))
    noise = generator.normal(0, _NOISE_SD, head.shape)
    return np.abs(head * bias_field + noise)


@functools.lru_cache(maxsize=1)
def _offsets_from_centre(shape: tuple[int, ...]) -> np.ndarray:
    centre = np.array(shape) / 2
    return np.indices(shape) - centre[:, None, None, None]


@functools.cache
def _template_head() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the template with a skull and a scalp, each voxel's distance from the ventricles, and the affine."""
    step = _SPACING_MM  # in voxels of the 1 mm template
    coarse = ndimage.uniform_filter(template().data, step)[::step, ::step, ::step]
    brain = np.pad(coarse, _MARGIN)
    affine = template().affine @ axis_aligned(np.full(3, step), np.full(3, -step * _MARGIN))

    inside = ndimage.binary_fill_holes(brain > _BRAIN_ABOVE)
    distance = ndimage.distance_transform_edt(~inside)
    shell = np.select([inside, distance <= _SKULL_END_VOXELS, distance <= _SCALP_END_VOXELS], [0, _SKULL, _SCALP])
    head = brain + ndimage.gaussian_filter(shell, 0.5)

    depth = ndimage.distance_transform_edt(inside)
    ventricles = (depth > _VENTRICLE_DEPTH_VOXELS) & (brain < _VENTRICLE_BELOW)
    return head, ndimage.distance_transform_edt(~ventricles), affine
