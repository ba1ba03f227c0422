"""Grey matter in MNI space, as voxel-based morphometry has it: warped, modulated and smoothed.

The warp lays a brain's grey and white matter on the template's. It is built from many small, smooth steps, each put
after the last, as in diffeomorphic demons, so it can shrink a huge ventricle without folding.
"""

from __future__ import annotations

import functools

import numpy as np
import torch
from torch.nn import functional as F

from alzray.mri.regions.segment import template_regions
from alzray.mri.resample import (
    SIGMA_PER_FWHM,
    antialiased,
    as_tensor,
    grid_points,
    resample,
    sample,
    shrink,
    shrink_to,
    smooth,
    to_unit_cube,
)
from alzray.mri.scan import Grid, Scan, bounding_box
from alzray.mri.template import template
from alzray.mri.tissue import Tissue, tissue_of_labelled

_LEVELS = ((8.0, 20), (6.0, 25), (4.5, 20), (3.0, 10))  # spacing in mm, steps
_FINEST_MM = 1.5
_MARGIN_MM = 10
_BLUR_SIGMA_VOXELS = (0.6, 0.6, 0.6)
_STEP_SIGMA_VOXELS = (1.5, 1.5, 1.5)
_WARP_SIGMA_VOXELS = (0.5, 0.5, 0.5)
_LONGEST_STEP_VOXELS = 1.0  # before it is smoothed
_FLATTEST_SLOPE = 0.05  # per voxel; where the tissue is flatter, a mismatch says nothing of the way to go
_LEAST_FRACTION = 0.01  # a classifier would scale the faint tails of the smoothing up into features


def modulated_grey_matter(tissue: Tissue, to_scan: np.ndarray, grid: Grid, fwhm_mm: float) -> Scan:
    """Each voxel of `grid` gets the grey matter that the warp brings to it, so the map sums to the brain's own."""
    grey, white = shrink(tissue.grey, _FINEST_MM), shrink(tissue.white, _FINEST_MM)
    warp = fit_warp(Tissue(grey, white), to_scan)
    # The product is taken on voxels no larger than the warp's, since a mean of products is no product of means.
    fine = grid.with_spacing(min(grid.spacing_mm.min(), 2.0))
    stretch = sample(
        as_tensor(jacobian(warp)), grid_points(fine.shape, to_unit_cube(_grid_of(warp)) @ fine.affine), border=True
    )
    amounts = resample(grey, fine, to_scan, warp) * stretch.cpu().numpy() * abs(np.linalg.det(to_scan[:3, :3]))
    blurred = smoothed(Scan(amounts, fine.affine), fwhm_mm)
    return without_tails(Scan(shrink_to(blurred, grid.shape).data, grid.affine))


def smoothed(scan: Scan, fwhm_mm: float) -> Scan:
    sigma_voxels = SIGMA_PER_FWHM * fwhm_mm / scan.grid.spacing_mm
    return Scan(smooth(as_tensor(scan.data), sigma_voxels).cpu().numpy(), scan.affine)


def without_tails(scan: Scan) -> Scan:
    return Scan(np.where(scan.data < _LEAST_FRACTION, 0, scan.data), scan.affine)


def fit_warp(tissue: Tissue, to_scan: np.ndarray) -> Scan:
    """A displacement (3, X, Y, Z) in template millimetres, which is applied before `to_scan`."""
    shifts_mm = as_tensor(np.zeros((3, 2, 2, 2)))
    both = as_tensor(np.stack([tissue.grey.data, tissue.white.data]))
    own_grid = tissue.grey.grid
    for spacing_mm, steps in _LEVELS:
        grid, fixed = _template_tissue(spacing_mm)
        # Read at twice the level's resolution, so that moving by part of a voxel does not blur it further.
        finer = grid.with_spacing(spacing_mm / 2)
        points = grid_points(finer.shape, to_unit_cube(own_grid) @ to_scan @ finer.affine)
        moving = sample(antialiased(both, own_grid, finer), points)
        moving = smooth(moving, 2 * np.array(_BLUR_SIGMA_VOXELS))
        voxel_mm = as_tensor(grid.spacing_mm)[:, None, None, None]
        shifts = F.interpolate(shifts_mm[None], grid.shape, mode="trilinear")[0] / voxel_mm
        shifts_mm = _refined(shifts, moving, fixed, grid, steps) * voxel_mm
    return Scan(shifts_mm.cpu().numpy(), grid.affine)


def jacobian(warp: Scan) -> np.ndarray:
    """How many times larger each voxel of the template is after the warp."""
    spacing_mm = _grid_of(warp).spacing_mm.tolist()
    slopes = torch.stack(torch.gradient(as_tensor(warp.data), spacing=spacing_mm, dim=(1, 2, 3)))
    for axis in range(3):
        slopes[axis, axis] += 1
    along_x, along_y, along_z = slopes
    return (along_x * torch.linalg.cross(along_y, along_z, dim=0)).sum(dim=0).cpu().numpy()


def _refined(shifts: torch.Tensor, moving: torch.Tensor, fixed: torch.Tensor, grid: Grid, steps: int) -> torch.Tensor:
    """`shifts` are in voxels of `grid`, on which `fixed` lies. `moving` has the same field of view."""
    start = grid_points(grid.shape, to_unit_cube(grid) @ grid.affine)
    voxels_to_cube = as_tensor((to_unit_cube(grid) @ grid.affine)[:3, :3])

    def moved_by(voxels: torch.Tensor) -> torch.Tensor:
        return start + (voxels_to_cube @ voxels.flatten(1)).T.reshape(start.shape)

    for _ in range(steps):
        moved = sample(moving, moved_by(shifts))
        mismatch = fixed - moved
        slopes = torch.stack(torch.gradient((moved + fixed) / 2, dim=(1, 2, 3)))
        damping = slopes.square().sum(dim=(0, 1)) + mismatch.square().sum(dim=0) / (2 * _LONGEST_STEP_VOXELS) ** 2
        step = smooth((slopes * mismatch).sum(dim=1) / (damping + _FLATTEST_SLOPE**2), _STEP_SIGMA_VOXELS)
        shifts = smooth(step + sample(shifts, moved_by(step), border=True), _WARP_SIGMA_VOXELS)
    return shifts


def _grid_of(warp: Scan) -> Grid:
    return Grid(warp.data.shape[1:], warp.affine)


@functools.cache
def _template_tissue(spacing_mm: float) -> tuple[Grid, torch.Tensor]:
    grey, white = (shrink(own, spacing_mm) for own in _template_maps())
    return grey.grid, smooth(as_tensor(np.stack([grey.data, white.data])), _BLUR_SIGMA_VOXELS)


@functools.cache
def _template_maps() -> list[Scan]:
    """Found as any brain's are. Its own maps differ in the deep nuclei and the brainstem, which would bend the warp."""
    box = bounding_box(template().data > 0, margin=_MARGIN_MM)
    brain = shrink(template().cropped(box), _FINEST_MM)
    tissue = tissue_of_labelled(brain, resample(template_regions(), brain.grid, nearest=True).astype(np.uint8))
    return [tissue.grey, tissue.white]
