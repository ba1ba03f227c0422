"""Smoothing and resampling of volumes, in torch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch.nn import functional as F

from alzray.basics.device import default_device
from alzray.mri.scan import Grid, Scan, axis_aligned

_SLAB_VOXELS = 1_000_000  # coordinates take three times a volume's memory, so they are made a slab at a time
_BAND_VOXELS = 16
_LONGEST_AXIS_IN_ONE_PRODUCT = 80  # on a shorter one, joining bands costs what they save
_MIN_SIGMA_VOXELS = 0.2  # a narrower Gaussian changes next to nothing
_KERNEL_RADIUS_SIGMAS = 4
SIGMA_PER_FWHM = 0.425
_ANTIALIAS_ABOVE_RATIO = 1.25  # of the target's spacing to the scan's


def as_tensor(array: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(
        np.require(array, requirements=["C_CONTIGUOUS", "WRITEABLE"]), dtype=torch.float32, device=default_device()
    )


def smooth(volume: torch.Tensor, sigma_voxels: Sequence[float] | np.ndarray) -> torch.Tensor:
    """Smooths the last three axes with a Gaussian."""
    for axis, sigma in zip((-3, -2, -1), sigma_voxels, strict=True):
        if sigma > _MIN_SIGMA_VOXELS:
            index = torch.arange(volume.shape[axis], device=volume.device, dtype=volume.dtype)
            distance = (index[:, None] - index).abs()
            weights = torch.exp(-0.5 * (distance / sigma) ** 2)
            radius = math.ceil(_KERNEL_RADIUS_SIGMAS * sigma)
            weights.masked_fill_(distance > radius, 0)
            volume = _average_along(volume, axis, weights, radius)
    return volume.contiguous()


def _average_along(volume: torch.Tensor, axis: int, weights: torch.Tensor, reach: int) -> torch.Tensor:
    """Takes weighted means along `axis`, with `weights` of (old voxels, new voxels).

    A new voxel gives no weight to an old one that lies over `reach` old voxels away. A CPU saves most of its work by
    leaving those out, and a GPU does better with one large product.
    """
    shares = weights / weights.sum(0)
    old, new = shares.shape
    if volume.is_cuda or old <= max(_LONGEST_AXIS_IN_ONE_PRODUCT, 2 * (_BAND_VOXELS + reach)):
        return _product_along(volume, axis, shares)
    bands = []
    for start in range(0, new, _BAND_VOXELS):
        stop = min(start + _BAND_VOXELS, new)
        first = max(math.floor(start * old / new) - reach, 0)
        last = min(math.ceil(stop * old / new) + reach, old)
        bands.append(_product_along(volume.narrow(axis, first, last - first), axis, shares[first:last, start:stop]))
    return torch.cat(bands, axis)


def _product_along(volume: torch.Tensor, axis: int, shares: torch.Tensor) -> torch.Tensor:
    # A matrix product beats 1D convolution on CPUs.
    before, after = volume.shape[:axis], volume.shape[axis:][1:]
    if not after:
        return volume @ shares
    rows = volume.reshape(-1, len(shares), after.numel())  # moving `axis` to the end would copy the volume
    return (shares.T.expand(len(rows), -1, -1) @ rows).reshape(*before, -1, *after)


def to_unit_cube(grid: Grid) -> np.ndarray:
    """The affine from millimetres to `grid_sample`'s coordinates, which run from -1 to 1 across the field of view."""
    size = np.array(grid.shape, dtype=float)
    index_to_cube = axis_aligned(step=2 / size, origin=1 / size - 1)
    mm_to_cube = index_to_cube @ np.linalg.inv(grid.affine)
    return mm_to_cube[[2, 1, 0, 3]]  # `grid_sample` takes the last axis first


def grid_points(shape: tuple[int, ...], affine: np.ndarray) -> torch.Tensor:
    """Applies `affine` to every voxel index, and returns the points as (X, Y, Z, 3)."""
    matrix = as_tensor(affine)
    origin = matrix[:3, 3]

    def offsets_along(axis: int) -> torch.Tensor:
        return torch.arange(shape[axis], device=matrix.device)[:, None] * matrix[:3, axis]

    first_plane = offsets_along(0)[:, None] + offsets_along(1) + origin
    return first_plane[:, :, None] + offsets_along(2)


def sample(volume: torch.Tensor, points: torch.Tensor, nearest: bool = False, border: bool = False) -> torch.Tensor:
    """Reads a volume (..., X, Y, Z) at `points` (..., 3) of the unit cube.

    A point outside the volume reads 0, or the nearest value on the border if `border` is set.
    """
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
    """Resamples `scan` onto the `target` grid.

    A target point is first moved by `warp` (a (3, X, Y, Z) displacement in mm), then by the affine `to_scan`.
    """
    volume = as_tensor(scan.data)
    if antialias and not nearest:
        volume = antialiased(volume, scan.grid, target)
    if to_scan is None:
        to_scan = np.eye(4)
    to_cube = to_unit_cube(scan.grid) @ to_scan
    result = np.empty(target.shape, dtype=np.float32)
    for box in _slab_boxes(target.shape):
        slab = target.cropped(box)
        points = grid_points(slab.shape, to_cube @ slab.affine)
        if warp is not None:
            points += _displacements_mm(warp, slab) @ as_tensor(to_cube[:3, :3]).T
        result[box] = sample(volume, points, nearest).cpu().numpy()
    return result


def antialiased(volume: torch.Tensor, source: Grid, target: Grid) -> torch.Tensor:
    """Smooths `volume` with the Gaussian that widens a source voxel to the width of a target voxel."""
    ratio = target.spacing_mm.min() / source.spacing_mm
    fwhm_voxels = np.sqrt(np.abs(ratio**2 - 1))
    return smooth(volume, np.where(ratio > _ANTIALIAS_ABOVE_RATIO, SIGMA_PER_FWHM * fwhm_voxels, 0))


def _slab_boxes(shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    size_x, size_y, size_z = shape
    thickness = max(1, _SLAB_VOXELS // (size_y * size_z))
    for start in range(0, size_x, thickness):
        stop = min(start + thickness, size_x)
        yield slice(start, stop), slice(0, size_y), slice(0, size_z)


def _displacements_mm(warp: Scan, grid: Grid) -> torch.Tensor:
    """Reads `warp` at each voxel of `grid`, as (X, Y, Z, 3)."""
    warp_grid = Grid(warp.data.shape[1:], warp.affine)
    points = grid_points(grid.shape, to_unit_cube(warp_grid) @ grid.affine)
    return sample(as_tensor(warp.data), points, border=True).movedim(0, -1)


def shrink(scan: Scan, spacing_mm: float) -> Scan:
    """Shrinks `scan` to voxels of about `spacing_mm`. Each new voxel is the mean of those it covers."""
    return shrink_to(scan, scan.grid.with_spacing(spacing_mm).shape)


def no_finer_than(scan: Scan, spacing_mm: float) -> Scan:
    """Shrinks `scan` along the axes whose voxels are finer than `spacing_mm`, and leaves the others as they are."""
    if scan.grid.spacing_mm.min() >= spacing_mm:
        return scan
    return shrink(scan, spacing_mm)


def shrink_to(scan: Scan, shape: tuple[int, ...]) -> Scan:
    """Shrinks `scan` to at most `shape` voxels. Each new voxel is the mean of those it covers."""
    grid = scan.grid.with_shape(tuple(np.minimum(shape, scan.data.shape)))
    volume = as_tensor(scan.data)
    for axis, size in enumerate(grid.shape):
        new_edges = torch.linspace(0, volume.shape[axis], size + 1, device=volume.device)
        old_starts = torch.arange(volume.shape[axis], device=volume.device)[:, None]
        overlap_starts = torch.maximum(old_starts, new_edges[:-1])
        overlap_stops = torch.minimum(old_starts + 1, new_edges[1:])
        overlaps = (overlap_stops - overlap_starts).clamp(min=0)
        volume = _average_along(volume, axis, overlaps, reach=1)
    return Scan(volume.contiguous().cpu().numpy(), grid.affine)


def enlarge(volume: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Linear interpolation onto a finer grid with the same field of view."""
    return F.interpolate(as_tensor(volume)[None, None], shape, mode="trilinear")[0, 0].cpu().numpy()
