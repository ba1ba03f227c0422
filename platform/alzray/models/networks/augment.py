"""Augmentation of a whole batch, drawn on its device. Each sample has its own seed, whichever worker takes it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional as F

from alzray.basics.errors import InputError
from alzray.models.networks.settings import TrainingSettings

_ELASTIC_KNOTS = 6


class Draws:
    """Random numbers with a row for each sample."""

    def __init__(self, seeds: Sequence[int], device: torch.device) -> None:
        self._device = device
        self._generators = [torch.Generator(device).manual_seed(seed) for seed in seeds]

    def uniform(self, *shape: int) -> torch.Tensor:
        """From -1 to 1."""
        return 2 * torch.stack([torch.rand(shape, generator=own, device=self._device) for own in self._generators]) - 1

    def normal(self, *shape: int) -> torch.Tensor:
        return torch.stack([torch.randn(shape, generator=own, device=self._device) for own in self._generators])


def augment(batch: torch.Tensor, settings: TrainingSettings, seeds: Sequence[int], is_series: bool) -> torch.Tensor:
    """`batch` is (samples, channels, ...). A series has time as its last axis, and is only shifted along it."""
    draws = Draws(seeds, batch.device)
    if is_series:
        if settings.shift:
            batch = _shifted_in_time(batch, settings.shift, draws)
    elif settings.rotate_degrees or settings.elastic or settings.shift:
        if batch.ndim < 4:  # with the axes of the samples and the channels
            raise InputError("a vector cannot be rotated, warped or shifted. Remove those from the model's `params`.")
        batch = F.grid_sample(batch, warp_grid(batch, settings, draws), align_corners=True)
    if settings.intensity:
        batch = _with_gain_and_offset(batch, settings.intensity, draws)
    if settings.noise:
        spread = batch.std(dim=-1, keepdim=True) if is_series else _per_sample(_spread(batch), batch)
        batch = batch + settings.noise * spread * draws.normal(*batch.shape[1:])
    return batch


def _shifted_in_time(batch: torch.Tensor, shift: float, draws: Draws) -> torch.Tensor:
    length = batch.shape[-1]
    steps = (draws.uniform() * shift * length).round().long()
    places = (torch.arange(length, device=batch.device) - _per_sample(steps, batch)) % length
    return batch.gather(-1, places.expand_as(batch))


def _with_gain_and_offset(batch: torch.Tensor, strength: float, draws: Draws) -> torch.Tensor:
    gain, offset = (draws.uniform(2) * strength).T
    factor = _per_sample(1 + gain, batch)
    added = _per_sample(offset * _spread(batch), batch)
    return torch.addcmul(added, batch, factor)  # added + batch * factor, in one pass


def _per_sample(values: torch.Tensor, batch: torch.Tensor) -> torch.Tensor:
    """Shapes one value for each sample so that it broadcasts over `batch`."""
    ones = [1] * (batch.ndim - 1)
    return values.view(-1, *ones)


def _spread(batch: torch.Tensor) -> torch.Tensor:
    """Each sample's standard deviation. On a CPU, this is several times faster than `std`."""
    values = batch.flatten(1)
    centred = values - values.mean(dim=1, keepdim=True)
    return torch.linalg.vector_norm(centred, dim=1) / values.shape[1] ** 0.5


def warp_grid(batch: torch.Tensor, settings: TrainingSettings, draws: Draws) -> torch.Tensor:
    """Rotation, shift and elastic warp as one sampling grid, so that a sample is interpolated once."""
    sides = tuple(batch.shape[2:])
    dimensions = len(sides)
    moved = _moved_knots(sides, settings, draws, batch.device)
    # `grid_sample` takes the coordinates in reverse order.
    grid = moved.flip(-1).view(len(batch), *[_ELASTIC_KNOTS] * dimensions, dimensions)
    # Linear interpolation between the knots is exact for the rigid part. It is one small product per axis.
    for axis in reversed(range(dimensions)):
        leading = grid.shape[: axis + 1]
        grid = _knot_weights(sides[axis], batch.device) @ grid.reshape(math.prod(leading), _ELASTIC_KNOTS, -1)
        grid = grid.view(*leading, *sides[axis:], dimensions)
    return grid


def _moved_knots(
    sides: tuple[int, ...], settings: TrainingSettings, draws: Draws, device: torch.device
) -> torch.Tensor:
    """Where the knots go, as (samples, knots, axes). Coordinates run from -1 to 1, so a whole side is 2 long."""
    dimensions = len(sides)
    knots = torch.cartesian_prod(*[torch.linspace(-1, 1, _ELASTIC_KNOTS, device=device)] * dimensions)
    lengths = _constant(sides, device)  # the rotation is rigid in voxels, not in the unit cube
    rotated = (knots * lengths) @ _rotations(dimensions, settings.rotate_degrees, draws, device).mT / lengths
    shift = 2 * settings.shift * draws.uniform(1, dimensions)
    warp = 2 * settings.elastic * draws.uniform(*knots.shape)
    return rotated + shift + warp


def _rotations(dimensions: int, degrees: float | tuple[float, ...], draws: Draws, device: torch.device) -> torch.Tensor:
    """A matrix for each sample. `degrees` is the largest angle in every plane, or the angles to choose from in one."""
    if isinstance(degrees, tuple):
        planes = [(0, 1)]
        choices = ((draws.uniform(1) + 1) / 2 * len(degrees)).long().clamp(max=len(degrees) - 1)
        drawn = _constant(degrees, device)[choices]
    else:
        planes = [(0, 1)] if dimensions == 2 else [(0, 1), (0, 2), (1, 2)]
        drawn = degrees * draws.uniform(len(planes))
    unturned = torch.eye(dimensions, device=device).repeat(len(drawn), 1, 1)
    matrices = unturned
    for (first, second), angles in zip(planes, drawn.deg2rad().T, strict=True):
        turn = unturned.clone()
        turn[:, first, first] = turn[:, second, second] = angles.cos()
        turn[:, second, first] = angles.sin()
        turn[:, first, second] = -angles.sin()
        matrices = turn @ matrices
    return matrices


# These two are sent to the device once, since a step would wait for each transfer.


@functools.cache
def _constant(values: tuple[float, ...], device: torch.device) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


@functools.cache
def _knot_weights(side: int, device: torch.device) -> torch.Tensor:
    """The weight of each knot at each voxel of one axis, as (side, knots)."""
    knots, voxels = np.linspace(-1, 1, _ELASTIC_KNOTS), np.linspace(-1, 1, side)
    weights = np.array([np.interp(voxels, knots, one_knot) for one_knot in np.eye(_ELASTIC_KNOTS)])
    return torch.tensor(weights.T, dtype=torch.float32, device=device)
