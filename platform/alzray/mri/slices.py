"""Choosing 2D slices from a stripped volume in RAS order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from alzray.basics.errors import BadFile
from alzray.mri.scan import Grid, bounding_box

PLANE_AXES = {"sagittal": 0, "coronal": 1, "axial": 2}


def slices_of(volume: np.ndarray, plane: str) -> np.ndarray:
    """Every slice as an upright picture: (slices, rows, columns), superior or anterior at the top."""
    return np.rot90(np.moveaxis(volume, PLANE_AXES[plane], 0), axes=(1, 2))


def by_entropy(slices: np.ndarray, segments: Sequence[int], of_segments: int = 15) -> np.ndarray:
    """Cuts the brain's extent into `of_segments` segments, and picks the slice of highest entropy in each chosen one.

    `segments` holds the numbers of the chosen segments, counted from 1.
    """
    extent = bounding_box(slices != 0)[0]
    span = extent.stop - extent.start
    if span < of_segments:
        raise BadFile(f"the brain spans {span} slices, too few for {of_segments} segments")
    all_segments = np.array_split(np.arange(extent.start, extent.stop), of_segments)
    limits = (float(slices.min()), float(slices.max()))

    def entropy_at(index: int) -> float:
        return _entropy(slices[index], limits)

    return np.array([max(all_segments[number - 1], key=entropy_at) for number in segments])


def by_pixel_count(slices: np.ndarray, count: int) -> np.ndarray:
    """The `count` slices with the most brain in them, in anatomical order."""
    if count > len(slices):
        raise BadFile(f"the volume has {len(slices)} slices, fewer than `count` ({count}); use a finer `spacing_mm`")
    brain_pixels = np.count_nonzero(slices, axis=(1, 2))
    most_ties = count
    if brain_pixels.max() < slices[0].size:  # a round brain's few widest slices can tie by chance
        most_ties = max(count, len(slices) // 4)
    if np.count_nonzero(brain_pixels == brain_pixels.max()) > most_ties:
        raise BadFile("its slices are equally full, so none shows more brain. Mask the volume, or change `select`")
    fullest_first = np.argsort(-brain_pixels, kind="stable")
    return np.sort(fullest_first[:count])


def square_shape(grid: Grid) -> tuple[int, ...]:
    """The shape that the grid would have if all sides of its voxels were as short as the shortest."""
    return tuple(np.rint(grid.shape * grid.spacing_mm / grid.spacing_mm.min()).astype(int).tolist())


def stretched(slices: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if slices.shape[1:] == shape:
        return slices
    from scipy import ndimage

    factors = np.divide((len(slices), *shape), slices.shape)
    return np.asarray(ndimage.zoom(slices, factors, order=1, mode="nearest", grid_mode=True))


def padded_square(slices: np.ndarray, side: int) -> np.ndarray:
    """Centres each slice in a square of zeros."""
    padding = [(0, 0)]
    for length in slices.shape[1:]:
        gap = side - length
        padding.append((gap // 2, gap - gap // 2))
    return np.pad(slices, padding)


def _entropy(picture: np.ndarray, limits: tuple[float, float]) -> float:
    counts = np.histogram(picture, bins=256, range=limits)[0]
    shares = counts[counts > 0] / picture.size
    return float(-(shares * np.log2(shares)).sum())
