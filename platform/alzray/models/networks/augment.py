"""Augmentation of a whole batch on its device. Each sample's draw has its own seed, whichever worker takes it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional as F

from alzray.models.networks.settings import TrainingSettings

_ELASTIC_KNOTS = 6


def augment(batch: torch.Tensor, settings: TrainingSettings, seeds: Sequence[int], is_series: bool) -> torch.Tensor:
    """`batch` is (samples, channels, ...). A series has time as its last axis, and is only shifted along it."""
    draws = [np.random.default_rng(seed) for seed in seeds]
    if is_series:
        if settings.shift:
            batch = _shifted_in_time(batch, settings.shift, draws)
    elif settings.rotate_degrees or settings.elastic or settings.shift:
        batch = F.grid_sample(batch, warp_grid(batch, settings, draws), align_corners=True)
    if settings.intensity:
        batch = _with_gain_and_offset(batch, settings.intensity, draws)
    if settings.noise:
        batch = _with_noise(batch, settings.noise, seeds, is_series)
    return batch


def _shifted_in_time(batch: torch.Tensor, shift: float, draws: Sequence[np.random.Generator]) -> torch.Tensor:
    reach = shift * batch.shape[-1]
    shifted = []
    for sample, draw in zip(batch, draws, strict=True):
        steps = round(draw.uniform(-reach, reach))
        shifted.append(sample.roll(steps, dims=-1))
    return torch.stack(shifted)


def _with_gain_and_offset(batch: torch.Tensor, strength: float, draws: Sequence[np.random.Generator]) -> torch.Tensor:
    drawn = np.array([draw.uniform(-1, 1, 2) for draw in draws]) * strength
    gain, offset = batch.new_tensor(drawn).T
    factor = _per_sample(1 + gain, batch)
    added = _per_sample(offset * _spread(batch), batch)
    return torch.addcmul(added, batch, factor)  # added + batch * factor, in one pass


def _with_noise(batch: torch.Tensor, strength: float, seeds: Sequence[int], is_series: bool) -> torch.Tensor:
    generators = (torch.Generator(batch.device).manual_seed(seed) for seed in seeds)
    shape = batch.shape[1:]
    noise = torch.stack([torch.randn(shape, generator=generator, device=batch.device) for generator in generators])
    spread = batch.std(dim=-1, keepdim=True) if is_series else _per_sample(_spread(batch), batch)
    return batch + strength * spread * noise


def _per_sample(values: torch.Tensor, batch: torch.Tensor) -> torch.Tensor:
    """Shapes one value for each sample so that it broadcasts over `batch`."""
    ones = [1] * (batch.ndim - 1)
    return values.view(-1, *ones)


def _spread(batch: torch.Tensor) -> torch.Tensor:
    """Each sample's standard deviation. On a CPU, this is several times faster than `std`."""
    values = batch.flatten(1)
    centred = values - values.mean(dim=1, keepdim=True)
    return torch.linalg.vector_norm(centred, dim=1) / values.shape[1] ** 0.5


def warp_grid(batch: torch.Tensor, settings: TrainingSettings, draws: Sequence[np.random.Generator]) -> torch.Tensor:
    """Rotation, shift and elastic warp as one sampling grid, so that a sample is interpolated once."""
    sides = batch.shape[2:]
    dimensions = len(sides)
    knot_places = np.linspace(-1, 1, _ELASTIC_KNOTS)
    knots = np.stack(np.meshgrid(*[knot_places] * dimensions, indexing="ij"), axis=-1)
    moved = np.array([_moved_knots(knots, sides, settings, draw) for draw in draws])
    grid = batch.new_tensor(moved[..., ::-1].copy())  # `grid_sample` takes the coordinates in reverse order
    # Linear interpolation between the knots is exact for the rigid part. It is one small product per axis.
    for axis in reversed(range(dimensions)):
        weights = batch.new_tensor(_interpolation_weights(knot_places, sides[axis]))
        leading = grid.shape[: axis + 1]
        grid = weights.T @ grid.reshape(math.prod(leading), _ELASTIC_KNOTS, -1)
        grid = grid.view(*leading, *sides[axis:], dimensions)
    return grid


def _moved_knots(
    knots: np.ndarray, sides: Sequence[int], settings: TrainingSettings, draw: np.random.Generator
) -> np.ndarray:
    """Where one sample's knots go. Coordinates run from -1 to 1, so a whole side is 2 long."""
    half_sides = np.array(sides) / 2  # the rotation is rigid in voxels, not in the unit cube
    rotation = _rotation(len(sides), settings.rotate_degrees, draw)
    rotated = (knots * half_sides) @ rotation.T / half_sides
    shift = 2 * settings.shift * draw.uniform(-1, 1, len(sides))
    warp = 2 * settings.elastic * draw.uniform(-1, 1, knots.shape)
    return rotated + shift + warp


def _interpolation_weights(knot_places: np.ndarray, side: int) -> np.ndarray:
    """The weight of each knot at each voxel of one axis, as (knots, side)."""
    voxel_places = np.linspace(-1, 1, side)
    return np.array([np.interp(voxel_places, knot_places, one_knot) for one_knot in np.eye(len(knot_places))])


def _rotation(dimensions: int, degrees: float | tuple[float, ...], draw: np.random.Generator) -> np.ndarray:
    """A random rotation matrix. `degrees` is the largest angle in every plane, or the angles to choose from in one."""
    if isinstance(degrees, tuple):
        degrees_by_plane = {(0, 1): draw.choice(degrees)}
    else:
        planes = [(0, 1)] if dimensions == 2 else [(0, 1), (0, 2), (1, 2)]
        degrees_by_plane = {plane: degrees * draw.uniform(-1, 1) for plane in planes}
    matrix = np.eye(dimensions)
    for plane, drawn in degrees_by_plane.items():
        angle = np.radians(drawn)
        turn = np.eye(dimensions)
        turn[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = turn @ matrix
    return matrix
