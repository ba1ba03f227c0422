"""A slice as sound: Gabor energy along a path through the picture becomes the loudness of tones over time."""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterator

import numpy as np
import torch

from alzray.audio.gabor import gabor_maps
from alzray.audio.griffin_lim import griffin_lim
from alzray.audio.paths import pixel_order
from alzray.audio.sonification_settings import Sonification
from alzray.basics.device import default_device
from alzray.basics.errors import BadFile

# Pixels per batch. A CPU is fastest while a batch's maps stay in its cache.
_BATCH_PIXELS = {"cpu": 1, "cuda": 2**23}
_BATCH_CLIPS = {"cpu": 4, "cuda": 1024}


def bands(slices: np.ndarray, settings: Sonification | None = None) -> np.ndarray:
    """The loudness of each channel over time, (..., channels, frames), for slices (..., rows, columns)."""
    settings = settings or Sonification()
    rows, columns = slices.shape[-2:]
    if rows * columns < settings.frames:
        raise BadFile(f"a slice of {rows} x {columns} pixels is too small to fill {settings.frames} frames of sound")
    device = default_device()
    path = _path(rows, columns, settings.order, device)
    size, longer = divmod(len(path), settings.frames)  # the first pieces take a pixel more, as in `array_split`
    result = []
    for batch in _batches(slices.reshape(-1, rows, columns), max(1, _BATCH_PIXELS[device.type] // (rows * columns))):
        maps = gabor_maps(unit_range(batch), settings).flatten(2)
        ordered, cut = maps.gather(2, path.expand_as(maps)), longer * (size + 1)
        pieces = ordered[..., :cut].unflatten(2, (longer, size + 1)), ordered[..., cut:].unflatten(2, (-1, size))
        means = torch.cat([piece.mean(dim=3) for piece in pieces], dim=2)
        result.append((means / means.amax(dim=(1, 2), keepdim=True)).cpu().numpy())
    return np.concatenate(result).reshape(*slices.shape[:-2], -1, settings.frames)


def sonify(slices: np.ndarray, settings: Sonification | None = None) -> np.ndarray:
    """Waveforms (..., samples) at 16 kHz with a peak of 1, for slices (..., rows, columns)."""
    settings = settings or Sonification()
    flat = slices.reshape(-1, *slices.shape[-2:])
    magnitudes = bands(flat, settings)
    phases = np.stack([_starting_phases(picture, magnitudes.shape[1:], settings.seed) for picture in flat])
    size = _BATCH_CLIPS[default_device().type]
    result = []
    for magnitude, phase in zip(_batches(magnitudes, size), _batches(phases, size), strict=True):
        waves = griffin_lim(magnitude, phase, settings)
        result.append((waves / waves.abs().amax(dim=1, keepdim=True)).cpu().numpy())
    return np.concatenate(result).reshape(*slices.shape[:-2], -1)


def unit_range(batch: torch.Tensor) -> torch.Tensor:
    low, high = batch.amin(dim=(1, 2), keepdim=True), batch.amax(dim=(1, 2), keepdim=True)
    if not torch.isfinite(high - low).all():
        raise BadFile("a slice has NaN or infinite pixels")
    if (low == high).any():
        raise BadFile("a slice is blank, so it has no sound")
    return (batch - low) / (high - low)


def _batches(array: np.ndarray, size: int) -> Iterator[torch.Tensor]:
    for start in range(0, len(array), size):
        yield torch.from_numpy(np.array(array[start : start + size], dtype=np.float32, order="C")).to(default_device())


def _starting_phases(picture: np.ndarray, shape: tuple[int, ...], seed: int) -> np.ndarray:
    # Seeded by the slice itself, so neither its place in a batch nor the worker matters.
    content = zlib.crc32(np.ascontiguousarray(picture, dtype=np.float32).data)
    return 2 * np.pi * np.random.default_rng([seed, content]).random(shape, dtype=np.float32)


@functools.lru_cache(maxsize=8)
def _path(rows: int, columns: int, order: str, device: torch.device) -> torch.Tensor:
    return torch.as_tensor(pixel_order(rows, columns, order), device=device)
