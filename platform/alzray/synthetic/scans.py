"""Synthetic T1 heads: the template with a skull and scalp, a random shape and pose, a bias field, noise, and
chosen atrophy.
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


def synthetic_head(atrophy: float, generator: np.random.Generator) -> Scan:
    """`atrophy` from 0 to 1 enlarges the ventricles."""
    head, ventricle_distance, affine = _template_head()
    spread = np.clip(3.0 * atrophy + 0.5 - ventricle_distance, 0, 1)
    head = head * (1 - spread) + 0.25 * spread
    pose = Rotation.from_euler("xyz", generator.normal(0, 3, 3), degrees=True).as_matrix() * generator.normal(
        1.06, 0.02, 3
    )
    centre = np.array(head.shape) / 2
    offsets = np.indices(head.shape) - centre[:, None, None, None]
    anatomy = [ndimage.zoom(generator.normal(0, 0.5, (7, 7, 7)), np.divide(head.shape, 7), order=1) for _ in range(3)]
    moved = np.tensordot(pose, offsets, 1) + anatomy + (centre + generator.normal(0, 1, 3))[:, None, None, None]
    head = ndimage.map_coordinates(head, moved, order=1)
    slope = np.tensordot(generator.normal(0, 0.002, 3), offsets, 1)
    noisy = np.abs(head * np.exp(slope) + generator.normal(0, 0.015, head.shape))
    return Scan((1000 * noisy).astype(np.int16), affine)


@functools.cache
def _template_head() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    brain = np.pad(
        ndimage.uniform_filter(template().data, _SPACING_MM)[::_SPACING_MM, ::_SPACING_MM, ::_SPACING_MM], _MARGIN
    )
    affine = template().affine @ axis_aligned(np.full(3, _SPACING_MM), np.full(3, -_SPACING_MM * _MARGIN))
    inside = ndimage.binary_fill_holes(brain > 0.2)
    outside = ndimage.distance_transform_edt(~inside)
    shell = np.select([outside == 0, outside <= 2.5, outside <= 4.5], [0, 0.08, 0.9])
    ventricles = (ndimage.distance_transform_edt(inside) > 11) & (brain < 0.45)
    return brain + ndimage.gaussian_filter(shell, 0.5), ndimage.distance_transform_edt(~ventricles), affine
