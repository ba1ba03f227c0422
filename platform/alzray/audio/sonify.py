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

# A CPU is fastest while a batch's maps stay in its cache, so it filters one slice at a time.
_BATCH_PIXELS = {"cpu": 1, "cuda": 2**21}  # about 1.5 GB, within what a worker that shares a GPU is allowed
_BATCH_SECONDS = {"cpu": 20, "cuda": 5120}  # of sound


def bands(slices: np.ndarray, settings: Sonification | None = None) -> np.ndarray:
    """Computes how loud each channel's tone is over time. These are the magnitudes that `sonify` turns into sound.

    Args:
        slices: One slice (rows, columns), or several (..., rows, columns), on any scale of intensity.
        settings: The filter bank, the path and the number of frames. The default is `Sonification()`.

    Returns:
        A float32 array of (..., channels, frames). The largest value of each slice is 1.

    Raises:
        BadFile: A slice is blank, has NaN or infinite pixels, or has fewer pixels than the sound has frames.

    Example:
        >>> import alzray
        >>> import numpy as np
        >>> slices = np.random.default_rng(0).random((3, 64, 64))
        >>> alzray.bands(slices).shape
        (3, 24, 313)
    """
    settings = settings or Sonification()
    rows, columns = slices.shape[-2:]
    if rows * columns < settings.frames:
        raise BadFile(f"a slice of {rows} x {columns} pixels is too small to fill {settings.frames} frames of sound")
    device = default_device()
    path = _path(rows, columns, settings.order, device)
    batch_size = max(1, _BATCH_PIXELS[device.type] // (rows * columns))
    result = []
    for batch in _batches(slices.reshape(-1, rows, columns), batch_size):
        pictures = unit_range(batch) if settings.as_version_1 else _with_zero_background(unit_range(batch))
        maps = gabor_maps(pictures, settings).flatten(2)
        along_path = maps.gather(2, path.expand_as(maps))
        loudness = _frame_means(along_path, settings.frames)
        peaks = loudness.amax(dim=(1, 2), keepdim=True)
        result.append((loudness / peaks).cpu().numpy())
    return np.concatenate(result).reshape(*slices.shape[:-2], -1, settings.frames)


def sonify(slices: np.ndarray, settings: Sonification | None = None) -> np.ndarray:
    """Turns each slice into a sound. The same slice and settings always give the same sound.

    Args:
        slices: One slice (rows, columns), or several (..., rows, columns), on any scale of intensity.
        settings: The filter bank, the path, the tones and the duration. The default is `Sonification()`.

    Returns:
        A float32 array of (..., samples) at 16 kHz. Each waveform has a peak of 1.

    Raises:
        BadFile: A slice is blank, has NaN or infinite pixels, or has fewer pixels than the sound has frames.

    Example:
        >>> import alzray
        >>> wave = alzray.sonify(alzray.read_picture("slice.png"))
        >>> wave.shape
        (80000,)
        >>> alzray.write_wav(wave, "slice.wav")
    """
    settings = settings or Sonification()
    pictures = slices.reshape(-1, *slices.shape[-2:])
    magnitudes = bands(pictures, settings)
    phases = np.stack([_starting_phases(picture, magnitudes.shape[1:], settings) for picture in pictures])
    batch_size = max(1, int(_BATCH_SECONDS[default_device().type] / settings.duration_s))
    result = []
    for magnitude, phase in zip(_batches(magnitudes, batch_size), _batches(phases, batch_size), strict=True):
        waves = griffin_lim(magnitude, phase, settings)
        peaks = waves.abs().amax(dim=1, keepdim=True)
        result.append((waves / peaks).cpu().numpy())
    return np.concatenate(result).reshape(*slices.shape[:-2], -1)


def unit_range(batch: torch.Tensor) -> torch.Tensor:
    """Scales each slice of (batch, rows, columns) to run from 0 to 1."""
    low = batch.amin(dim=(1, 2), keepdim=True)
    high = batch.amax(dim=(1, 2), keepdim=True)
    if not torch.isfinite(high - low).all():
        raise BadFile("a slice has NaN or infinite pixels")
    if (low == high).any():
        raise BadFile("a slice is blank, so it has no sound")
    return (batch - low) / (high - low)


def _with_zero_background(batch: torch.Tensor) -> torch.Tensor:
    """The filters see zeros beyond the edge. A z-scored brain's background is grey, so that edge would sound."""
    corners = torch.stack([batch[:, row, column] for row in (0, -1) for column in (0, -1)])
    are_alike = (corners == corners[0]).all(dim=0)
    return batch - (corners[0] * are_alike)[:, None, None]


def _frame_means(along_path: torch.Tensor, frames: int) -> torch.Tensor:
    """Averages (batch, channels, pixels) down to (batch, channels, frames).

    If the pixels do not divide evenly, the first frames take one more each, as in `np.array_split`.
    """
    pixels_per_frame, long_count = divmod(along_path.shape[2], frames)
    boundary = long_count * (pixels_per_frame + 1)
    long_frames = along_path[..., :boundary].unflatten(2, (long_count, pixels_per_frame + 1))
    short_frames = along_path[..., boundary:].unflatten(2, (-1, pixels_per_frame))
    return torch.cat([long_frames.mean(dim=3), short_frames.mean(dim=3)], dim=2)


def _batches(array: np.ndarray, size: int) -> Iterator[torch.Tensor]:
    for start in range(0, len(array), size):
        batch = np.array(array[start : start + size], dtype=np.float32, order="C")
        yield torch.from_numpy(batch).to(default_device())


def _starting_phases(picture: np.ndarray, shape: tuple[int, ...], settings: Sonification) -> np.ndarray:
    """All slices start alike, so that two which differ only by rounding also sound alike."""
    seeds = [settings.seed]
    if settings.as_version_1:
        seeds.append(zlib.crc32(np.ascontiguousarray(picture, dtype=np.float32).data))
    return 2 * np.pi * np.random.default_rng(seeds).random(shape, dtype=np.float32)


@functools.lru_cache(maxsize=8)
def _path(rows: int, columns: int, order: str, device: torch.device) -> torch.Tensor:
    return torch.as_tensor(pixel_order(rows, columns, order), device=device)
