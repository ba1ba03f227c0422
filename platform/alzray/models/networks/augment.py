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
    if is_series and settings.shift:
        reach = settings.shift * batch.shape[-1]
        batch = torch.stack(
            [row.roll(round(d.uniform(-reach, reach)), -1) for row, d in zip(batch, draws, strict=True)]
        )
    elif not is_series and (settings.rotate_degrees or settings.elastic or settings.shift):
        batch = F.grid_sample(batch, warp_grid(batch, settings, draws), align_corners=True)
    per_sample = (-1, *[1] * (batch.ndim - 1))
    if settings.intensity:
        gain, offset = batch.new_tensor(np.array([d.uniform(-1, 1, 2) for d in draws]) * settings.intensity).T
        batch = torch.addcmul((offset * _spread(batch)).view(per_sample), batch, 1 + gain.view(per_sample))
    if settings.noise:
        generators = (torch.Generator(batch.device).manual_seed(seed) for seed in seeds)
        noise = torch.stack([torch.randn(batch.shape[1:], generator=g, device=batch.device) for g in generators])
        spread = batch.std(dim=-1, keepdim=True) if is_series else _spread(batch).view(per_sample)
        batch = batch + settings.noise * spread * noise
    return batch


def _spread(batch: torch.Tensor) -> torch.Tensor:
    """Each sample's standard deviation. On a CPU, this is several times faster than `std`."""
    values = batch.flatten(1)
    return torch.linalg.vector_norm(values - values.mean(dim=1, keepdim=True), dim=1) / values.shape[1] ** 0.5


def warp_grid(batch: torch.Tensor, settings: TrainingSettings, draws: Sequence[np.random.Generator]) -> torch.Tensor:
    """Rotation, shift and elastic warp as one sampling grid, so that a sample is interpolated once."""
    sides = batch.shape[2:]
    axis = np.linspace(-1, 1, _ELASTIC_KNOTS)
    knots = np.stack(np.meshgrid(*[axis] * len(sides), indexing="ij"), axis=-1)
    half = np.array(sides) / 2  # the rotation is rigid in voxels, not in the unit cube
    moved = [
        (knots * half) @ _rotation(len(sides), settings.rotate_degrees, draw).T / half
        + 2 * settings.shift * draw.uniform(-1, 1, len(sides))
        + 2 * settings.elastic * draw.uniform(-1, 1, knots.shape)
        for draw in draws
    ]
    # Linear interpolation between the knots is exact for the rigid part. It is one small product per axis.
    grid = batch.new_tensor(np.array(moved)[..., ::-1].copy())
    for position in reversed(range(len(sides))):
        weights = batch.new_tensor(
            np.array([np.interp(np.linspace(-1, 1, sides[position]), axis, row) for row in np.eye(len(axis))])
        )
        leading = grid.shape[: position + 1]
        grid = (weights.T @ grid.reshape(math.prod(leading), len(axis), -1)).view(
            *leading, *sides[position:], len(sides)
        )
    return grid


def _rotation(dimensions: int, degrees: float | tuple[float, ...], draw: np.random.Generator) -> np.ndarray:
    matrix = np.eye(dimensions)
    planes = [(0, 1)] if dimensions == 2 or isinstance(degrees, tuple) else [(0, 1), (0, 2), (1, 2)]
    for plane in planes:
        angle = np.radians(draw.choice(degrees) if isinstance(degrees, tuple) else degrees * draw.uniform(-1, 1))
        turn = np.eye(dimensions)
        turn[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = turn @ matrix
    return matrix
