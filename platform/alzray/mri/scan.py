"""A scan in memory, and the grids that scans are resampled onto."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    def with_shape(self, shape: tuple[int, ...]) -> Grid:
        """The same field of view, cut into `shape` voxels."""
        step = np.divide(self.shape, shape)
        return Grid(tuple(shape), self.affine @ axis_aligned(step, (step - 1) / 2))

    def with_spacing(self, spacing_mm: float) -> Grid:
        """The same field of view, in voxels of about `spacing_mm`."""
        field_mm = self.spacing_mm * self.shape
        return self.with_shape(tuple(max(2, round(side)) for side in field_mm / spacing_mm))

    def corners(self) -> np.ndarray:
        """The eight corners in voxel indices, as rows of (i, j, k, 1) that an affine can multiply."""
        unit_corners = np.array([[*corner, 1] for corner in np.ndindex(2, 2, 2)])
        return unit_corners * [*self.shape, 1]

    def is_same(self, other: Grid) -> bool:
        """Whether each voxel lies within a tenth of a voxel of the other's. Headers round, so some gap is allowed."""
        gap_mm = np.linalg.norm(self.corners() @ (self.affine - other.affine).T, axis=1).max()
        return self.shape == other.shape and bool(gap_mm <= 0.1 * self.spacing_mm.min())

    def box_around(self, other: Grid) -> tuple[slice, ...]:
        """The part of this grid that holds `other`, with a voxel to spare on each side."""
        corners = (np.linalg.inv(self.affine) @ other.affine @ other.corners().T)[:3]
        starts = np.clip(corners.min(axis=1) - 1, 0, self.shape).astype(int)
        stops = np.clip(corners.max(axis=1) + 2, 0, self.shape).astype(int)
        return tuple(slice(start, stop) for start, stop in zip(starts, stops, strict=True))

    def cropped(self, box: tuple[slice, ...]) -> Grid:
        shape = tuple(side.stop - side.start for side in box)
        first_voxel = np.array([side.start for side in box])
        return Grid(shape, self.affine @ axis_aligned(np.ones(3), first_voxel))


@dataclass(frozen=True)
class Scan:
    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.data.shape, self.affine)

    def cropped(self, box: tuple[slice, ...]) -> Scan:
        return Scan(np.ascontiguousarray(self.data[box]), self.grid.cropped(box).affine)


def axis_aligned(step: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Builds an affine that scales each axis by `step` and then shifts by `origin`."""
    affine = np.diag([*step, 1.0])
    affine[:3, 3] = origin
    return affine


def bounding_box(mask: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    """The smallest box around the non-zero voxels, widened by `margin` where there is room."""
    box = []
    for axis, size in enumerate(mask.shape):
        other_axes = tuple(other for other in range(mask.ndim) if other != axis)
        filled = np.flatnonzero(mask.any(axis=other_axes))
        start = max(0, int(filled[0]) - margin)
        stop = min(size, int(filled[-1]) + 1 + margin)
        box.append(slice(start, stop))
    return tuple(box)


def dice(first: np.ndarray, second: np.ndarray) -> float:
    """The Dice overlap of two masks. It is 0 if both are empty."""
    shared = int(np.count_nonzero(first & second))
    total = int(np.count_nonzero(first) + np.count_nonzero(second))
    return 2 * shared / max(1, total)
