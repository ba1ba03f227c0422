"""Registration of a stripped brain to the template: coarse to fine, by correlation, with L-BFGS."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
import torch
from torch.nn import functional as F

from alzray.mri.resample import as_tensor, grid_points, sample, shrink, smooth, to_unit_cube
from alzray.mri.scan import Scan, bounding_box
from alzray.mri.template import template

_AFFINE_LEVELS = ((10.0, 40), (6.0, 30), (3.0, 25), (2.0, 6))  # spacing in mm, L-BFGS iterations
_RADIUS_MM = 60.0  # scales translations to move the brain's surface as far as the other parameters do
_START_PITCHES_DEG = (0.0, -25.0, 25.0)  # heads nod far more than they roll or turn
_WARP_SPACING_MM, _WARP_KNOT_MM, _WARP_STIFFNESS, _WARP_ITERATIONS = 3.0, 12.0, 0.3, 30


def register_affine(brain: Scan) -> np.ndarray:
    """The affine from template millimetres to `brain`'s millimetres."""
    coarse = shrink(brain, 2.0)
    centre, volume_ml = _centre_and_volume(coarse)
    template_centre, template_ml = _centre_and_volume(_template_at(3.0))
    scale = (volume_ml / template_ml) ** (1 / 3)
    candidates = [as_tensor(np.c_[scale * _pitch(degrees), np.zeros(3)]) for degrees in _START_PITCHES_DEG]
    for spacing_mm, iterations in _AFFINE_LEVELS:
        mismatch = _affine_mismatch(coarse, spacing_mm, template_centre, centre)
        fitted = [_minimise(mismatch, start, iterations) for start in candidates]
        candidates = [min(fitted, key=lambda parameters: float(mismatch(parameters)))]
    parameters = candidates[0].double().cpu().numpy()
    affine = np.eye(4)
    affine[:3, :3] = parameters[:, :3]
    affine[:3, 3] = centre + _RADIUS_MM * parameters[:, 3] - parameters[:, :3] @ template_centre
    return affine


def register_warp(brain: Scan, to_scan: np.ndarray) -> Scan:
    """A smooth displacement (3, X, Y, Z) in template millimetres, applied before `to_scan`."""
    fixed = _template_at(_WARP_SPACING_MM)
    moving = shrink(brain, _WARP_SPACING_MM)
    target, volume = as_tensor(fixed.data), as_tensor(moving.data)
    to_cube = to_unit_cube(moving.grid) @ to_scan
    points, rotation = grid_points(fixed.data.shape, to_cube @ fixed.affine), as_tensor(to_cube[:3, :3]).T

    def displacement(knots: torch.Tensor) -> torch.Tensor:
        return F.interpolate(smooth(knots, [0.6] * 3)[None], fixed.data.shape, mode="trilinear")[0] * _WARP_KNOT_MM

    def mismatch(knots: torch.Tensor) -> torch.Tensor:
        strain = sum(knots.diff(dim=axis).square().mean() for axis in (1, 2, 3))
        moved = sample(volume, points + displacement(knots).movedim(0, -1) @ rotation)
        return 100 * (1 - _correlation(moved, target) + _WARP_STIFFNESS * strain)

    start = torch.zeros(3, *fixed.grid.with_spacing(_WARP_KNOT_MM).shape, device=volume.device)
    return Scan(displacement(_minimise(mismatch, start, _WARP_ITERATIONS)).cpu().numpy(), fixed.affine)


@functools.cache
def _template_at(spacing_mm: float) -> Scan:
    return shrink(template().cropped(bounding_box(template().data > 0, margin=12)), spacing_mm)


def _affine_mismatch(
    brain: Scan, spacing_mm: float, template_centre: np.ndarray, centre: np.ndarray
) -> Callable[[torch.Tensor], torch.Tensor]:
    fixed, moving = _template_at(spacing_mm), shrink(brain, spacing_mm)
    blur = [0.6] * 3
    target, volume = smooth(as_tensor(fixed.data), blur), smooth(as_tensor(moving.data), blur)
    near_brain = smooth((target > 0.1).float(), [4.0 / spacing_mm] * 3) > 0.02
    offsets = grid_points(fixed.data.shape, fixed.affine)[near_brain] - as_tensor(template_centre)
    offsets = F.pad(offsets, (0, 1), value=_RADIUS_MM)
    target = target[near_brain]
    to_cube = to_unit_cube(moving.grid)
    rotation, origin = as_tensor(to_cube[:3, :3]), as_tensor(to_cube[:3, :3] @ centre + to_cube[:3, 3])

    def mismatch(parameters: torch.Tensor) -> torch.Tensor:
        return 1 - _correlation(sample(volume, offsets @ (rotation @ parameters).T + origin), target)

    return mismatch


def _minimise(loss: Callable[[torch.Tensor], torch.Tensor], start: torch.Tensor, iterations: int) -> torch.Tensor:
    from scipy.optimize import minimize  # torch's own optimisers import its compiler, which takes seconds

    def value_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = as_tensor(flat * 0.1).reshape(start.shape).requires_grad_()
        with torch.enable_grad():
            value = loss(parameters)
        (gradient,) = torch.autograd.grad(value, parameters)
        return value.item(), 0.1 * gradient.double().cpu().numpy().ravel()

    # L-BFGS's first step has length one, which in these units would fold the brain flat; hence the tenth.
    flat = start.double().cpu().numpy().ravel() / 0.1
    options = {"maxiter": iterations, "ftol": 1e-7, "gtol": 0}
    result = minimize(value_and_gradient, flat, jac=True, method="L-BFGS-B", options=options)
    return as_tensor(result.x * 0.1).reshape(start.shape)


def _correlation(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    # In single precision the sums are too rough for the line search, and rounding then decides where it stops.
    first, second = first.double().flatten(), second.double().flatten()
    first, second = first - first.mean(), second - second.mean()
    return first @ second / (first.norm() * second.norm()).clamp(min=1e-12)


def _centre_and_volume(brain: Scan) -> tuple[np.ndarray, float]:
    inside = np.argwhere(brain.data > 0.15 * brain.data.max())
    return brain.affine[:3, :3] @ inside.mean(axis=0) + brain.affine[:3, 3], len(inside) * brain.grid.voxel_ml


def _pitch(degrees: float) -> np.ndarray:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
