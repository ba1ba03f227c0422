"""Smoothing and resampling of volumes, in torch."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional as F

from alzray.basics.device import default_device
from alzray.mri.scan import Grid, Scan, axis_aligned

_SLAB_VOXELS = 1_000_000  # coordinates take three times a volume's memory, so they are made a slab at a time


def as_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(np.ascontiguousarray(array), dtype=torch.float32, device=default_device())


def smooth(volume: torch.Tensor, sigma_voxels: Sequence[float] | np.ndarray) -> torch.Tensor:
    """Gaussian smoothing of the last three axes. A banded matrix product beats 1D convolution on CPUs."""
    for axis, sigma in zip((-3, -2, -1), sigma_voxels, strict=True):
        if sigma > 0.2:
            index = torch.arange(volume.shape[axis], device=volume.device, dtype=volume.dtype)
            distance = (index[:, None] - index).abs()
            weights = torch.exp(-0.5 * (distance / sigma) ** 2) * (distance <= math.ceil(4 * sigma))
            volume = (volume.movedim(axis, -1) @ (weights / weights.sum(0))).movedim(-1, axis)
    return volume.contiguous()


def to_unit_cube(grid: Grid) -> np.ndarray:
    """World millimetres to `grid_sample`'s coordinates: -1 to 1 across the field of view, last axis first."""
    size = np.array(grid.shape, dtype=float)
    return (axis_aligned(2 / size, 1 / size - 1) @ np.linalg.inv(grid.affine))[[2, 1, 0, 3]]


def grid_points(shape: tuple[int, ...], affine: np.ndarray) -> torch.Tensor:
    """`affine` applied to every voxel index: (X, Y, Z, 3)."""
    matrix = as_tensor(affine)
    x, y, z = (torch.arange(n, device=matrix.device)[:, None] * matrix[:3, axis] for axis, n in enumerate(shape))
    return (x[:, None] + y + matrix[:3, 3])[:, :, None] + z


def sample(volume: torch.Tensor, points: torch.Tensor, nearest: bool = False, border: bool = False) -> torch.Tensor:
    """Values of (..., X, Y, Z) at unit-cube `points` (..., 3). Outside they are 0, or the nearest `border` value."""
    values = F.grid_sample(
        volume.reshape(1, -1, *volume.shape[-3:]),
        points.reshape(1, 1, 1, -1, 3),
        mode="nearest" if nearest else "bilinear",
        padding_mode="border" if border else "zeros",
        align_corners=False,
    )
    return values.reshape(*volume.shape[:-3], *points.shape[:-1])


def resample(
    scan: Scan,
    target: Grid,
    to_scan: np.ndarray | None = None,
    warp: Scan | None = None,
    nearest: bool = False,
    antialias: bool = True,
) -> np.ndarray:
    """`scan` on the `target` grid.

    A target point is first moved by `warp` (a (3, X, Y, Z) displacement in mm), then by the affine `to_scan`.
    """
    volume = as_tensor(scan.data)
    if antialias and not nearest:
        ratio = target.spacing_mm.min() / scan.grid.spacing_mm
        volume = smooth(volume, np.where(ratio > 1.25, 0.425 * np.sqrt(np.abs(ratio**2 - 1)), 0))
    to_cube = to_unit_cube(scan.grid) @ (np.eye(4) if to_scan is None else to_scan)
    result = np.empty(target.shape, dtype=np.float32)
    rows = max(1, _SLAB_VOXELS // math.prod(target.shape[1:]))
    for start in range(0, target.shape[0], rows):
        box = (slice(start, min(start + rows, target.shape[0])), *(slice(0, n) for n in target.shape[1:]))
        slab = target.cropped(box)
        points = grid_points(slab.shape, to_cube @ slab.affine)
        if warp is not None:
            in_warp = grid_points(slab.shape, to_unit_cube(Grid(warp.data.shape[1:], warp.affine)) @ slab.affine)
            points += sample(as_tensor(warp.data), in_warp, border=True).movedim(0, -1) @ as_tensor(to_cube[:3, :3]).T
        result[box] = sample(volume, points, nearest).cpu().numpy()
    return result


def shrink(scan: Scan, spacing_mm: float) -> Scan:
    """`scan` in voxels of about `spacing_mm`, each the mean of those it covers."""
    return shrink_to(scan, scan.grid.with_spacing(spacing_mm).shape)


def shrink_to(scan: Scan, shape: tuple[int, ...]) -> Scan:
    """`scan` in at most `shape` voxels, each the mean of those it covers."""
    grid = scan.grid.with_shape(tuple(np.minimum(shape, scan.data.shape)))
    volume = as_tensor(scan.data)
    for axis, size in enumerate(grid.shape):
        edges = torch.linspace(0, volume.shape[axis], size + 1, device=volume.device)
        index = torch.arange(volume.shape[axis], device=volume.device)[:, None]
        overlap = (torch.minimum(index + 1, edges[1:]) - torch.maximum(index, edges[:-1])).clamp(min=0)
        volume = (volume.movedim(axis, -1) @ (overlap / overlap.sum(0))).movedim(-1, axis)
    return Scan(volume.contiguous().cpu().numpy(), grid.affine)


def enlarge(volume: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Linear interpolation onto a finer grid with the same field of view."""
    return F.interpolate(as_tensor(volume)[None, None], shape, mode="trilinear")[0, 0].cpu().numpy()
