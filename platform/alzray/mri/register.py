"""Registration of a stripped brain to the template: coarse to fine, by correlation, with L-BFGS."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch.nn import functional as F

from alzray.mri.resample import as_tensor, grid_points, sample, shrink, smooth, to_unit_cube
from alzray.mri.scan import Scan, bounding_box
from alzray.mri.template import template

_AFFINE_LEVELS = ((10.0, 40), (6.0, 30), (3.0, 25), (2.0, 6))  # spacing in mm, L-BFGS iterations
_ROUGH_LEVELS = 2
_RADIUS_MM = 60.0  # translations are in this unit, so that they move the brain's surface as far as other parameters do
_START_PITCHES_DEG = (0.0, -25.0, 25.0)  # heads nod far more than they roll or turn
_FINEST_SPACING_MM = 2.0
_BLUR_SIGMA_VOXELS = (0.6, 0.6, 0.6)
_TISSUE_LEVEL = 0.15  # of the brightest voxel

_WARP_SPACING_MM = 3.0
_WARP_KNOT_MM = 12.0
_WARP_STIFFNESS = 0.3
_WARP_ITERATIONS = 30
_WARP_LOSS_SCALE = 100

# L-BFGS's first step has length one, which would fold the brain flat. So it works in units of a tenth.
_OPTIMISER_UNIT = 0.1

Loss = Callable[[torch.Tensor], torch.Tensor]


def register_roughly(brain: Scan) -> np.ndarray:
    """Like `register_affine`, in a third of the time and to within a degree or two."""
    return register_affine(brain, _AFFINE_LEVELS[:_ROUGH_LEVELS])


def register_affine(brain: Scan, levels: Sequence[tuple[float, int]] | None = None) -> np.ndarray:
    """Finds the affine from template millimetres to `brain`'s millimetres."""
    coarse = shrink(brain, _FINEST_SPACING_MM)
    centre, volume_ml = _centre_and_volume(coarse)
    template_centre, template_ml = _centre_and_volume(_template_at(3.0))
    scale = (volume_ml / template_ml) ** (1 / 3)

    # Every starting pose is fitted at the coarsest level, and only the best goes on to the finer ones.
    candidates = [_starting_parameters(scale, degrees) for degrees in _START_PITCHES_DEG]
    for spacing_mm, iterations in levels or _AFFINE_LEVELS:
        mismatch = _affine_mismatch(coarse, spacing_mm, template_centre, centre)
        fitted = [_minimise(mismatch, start, iterations) for start in candidates]
        best = min(fitted, key=lambda parameters: float(mismatch(parameters)))
        candidates = [best]

    parameters = best.double().cpu().numpy()
    linear, translation = parameters[:, :3], parameters[:, 3]
    affine = np.eye(4)
    affine[:3, :3] = linear
    affine[:3, 3] = centre + _RADIUS_MM * translation - linear @ template_centre
    return affine


def register_warp(brain: Scan, to_scan: np.ndarray) -> Scan:
    """Finds a smooth displacement (3, X, Y, Z) in template millimetres, which is applied before `to_scan`."""
    fixed = _template_at(_WARP_SPACING_MM)
    moving = shrink(brain, _WARP_SPACING_MM)
    target = as_tensor(fixed.data)
    volume = as_tensor(moving.data)
    to_cube = to_unit_cube(moving.grid) @ to_scan
    points = grid_points(fixed.data.shape, to_cube @ fixed.affine)
    mm_to_cube = as_tensor(to_cube[:3, :3]).T

    def displacement_mm(knots: torch.Tensor) -> torch.Tensor:
        smoothed = smooth(knots, _BLUR_SIGMA_VOXELS)
        return F.interpolate(smoothed[None], fixed.data.shape, mode="trilinear")[0] * _WARP_KNOT_MM

    def mismatch(knots: torch.Tensor) -> torch.Tensor:
        strain = sum(knots.diff(dim=axis).square().mean() for axis in (1, 2, 3))
        shifts = displacement_mm(knots).movedim(0, -1) @ mm_to_cube
        moved = sample(volume, points + shifts)
        return _WARP_LOSS_SCALE * (1 - _correlation(moved, target) + _WARP_STIFFNESS * strain)

    knot_grid = fixed.grid.with_spacing(_WARP_KNOT_MM)
    start = torch.zeros(3, *knot_grid.shape, device=volume.device)
    fitted = _minimise(mismatch, start, _WARP_ITERATIONS)
    return Scan(displacement_mm(fitted).cpu().numpy(), fixed.affine)


@functools.cache
def _template_at(spacing_mm: float) -> Scan:
    box = bounding_box(template().data > 0, margin=12)
    return shrink(template().cropped(box), spacing_mm)


def _starting_parameters(scale: float, pitch_deg: float) -> torch.Tensor:
    """The parameters of an affine fit are (3, 4): the linear part, and then a column of translations."""
    return as_tensor(np.column_stack([scale * _pitch(pitch_deg), np.zeros(3)]))


def _affine_mismatch(brain: Scan, spacing_mm: float, template_centre: np.ndarray, centre: np.ndarray) -> Loss:
    """Builds the loss of one level: one minus the correlation with the template, in and near its brain."""
    fixed = _template_at(spacing_mm)
    moving = shrink(brain, spacing_mm)
    target = smooth(as_tensor(fixed.data), _BLUR_SIGMA_VOXELS)
    volume = smooth(as_tensor(moving.data), _BLUR_SIGMA_VOXELS)

    near_brain = _near_brain(target, spacing_mm)
    target = target[near_brain]
    offsets = grid_points(fixed.data.shape, fixed.affine)[near_brain] - as_tensor(template_centre)
    offsets = F.pad(offsets, (0, 1), value=_RADIUS_MM)  # this fourth column multiplies the translations

    to_cube = to_unit_cube(moving.grid)
    mm_to_cube = as_tensor(to_cube[:3, :3])
    centre_in_cube = as_tensor(to_cube[:3, :3] @ centre + to_cube[:3, 3])

    def mismatch(parameters: torch.Tensor) -> torch.Tensor:
        points = offsets @ (mm_to_cube @ parameters).T + centre_in_cube
        return 1 - _correlation(sample(volume, points), target)

    return mismatch


def _near_brain(target: torch.Tensor, spacing_mm: float) -> torch.Tensor:
    """Marks the template's brain and a rim of about 8 mm, by blurring its mask and keeping the faint edge."""
    brain = (target > 0.1).float()
    sigma_voxels = 4.0 / spacing_mm
    return smooth(brain, [sigma_voxels] * 3) > 0.02


def _minimise(loss: Loss, start: torch.Tensor, iterations: int) -> torch.Tensor:
    from scipy.optimize import minimize  # torch's own optimisers import its compiler, which takes seconds

    def as_parameters(flat: np.ndarray) -> torch.Tensor:
        return as_tensor(flat * _OPTIMISER_UNIT).reshape(start.shape)

    def value_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = as_parameters(flat).requires_grad_()
        with torch.enable_grad():
            value = loss(parameters)
        (gradient,) = torch.autograd.grad(value, parameters)
        return value.item(), _OPTIMISER_UNIT * gradient.double().cpu().numpy().ravel()

    flat_start = start.double().cpu().numpy().ravel() / _OPTIMISER_UNIT
    options = {"maxiter": iterations, "ftol": 1e-7, "gtol": 0}
    result = minimize(value_and_gradient, flat_start, jac=True, method="L-BFGS-B", options=options)
    return as_parameters(result.x)


def _correlation(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    # In single precision the sums are too rough for the line search, and rounding then decides where it stops.
    first, second = first.double().flatten(), second.double().flatten()
    first, second = first - first.mean(), second - second.mean()
    return first @ second / (first.norm() * second.norm()).clamp(min=1e-12)


def _centre_and_volume(brain: Scan) -> tuple[np.ndarray, float]:
    """Returns the brain's centre in millimetres and its volume in mL."""
    indices = np.argwhere(brain.data > _TISSUE_LEVEL * brain.data.max())
    centre_mm = brain.affine[:3, :3] @ indices.mean(axis=0) + brain.affine[:3, 3]
    volume_ml = len(indices) * brain.grid.voxel_ml
    return centre_mm, volume_ml


def _pitch(degrees: float) -> np.ndarray:
    """The rotation of a nod, about the left-right axis."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
