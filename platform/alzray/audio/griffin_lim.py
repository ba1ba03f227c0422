"""Griffin-Lim for a spectrogram in which only a few bins are ever non-zero.

An inverse STFT followed by an STFT is linear, and links only neighbouring frames. On those few bins it is
therefore a short convolution, so the iterations need no FFT and never build the waveform.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from alzray.audio.sonification_settings import Sonification

_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class _Operators:
    """The matrices that stand in for the STFT and its inverse.

    They act on spectrograms of (batch, frames, width), where a frame holds each bin's real part and then each bin's
    imaginary part. Near the ends of a clip the windows add up differently, so the frames there have their own matrices.
    """

    reach: int  # how many frames on either side overlap a frame
    middle: torch.Tensor  # rebuilds one frame from itself and its neighbours
    first: torch.Tensor  # rebuilds the first `reach + 1` frames from the first `2 * reach + 1`
    last: torch.Tensor  # the same for the last frames
    synthesis: torch.Tensor  # makes one hop of sound from the `reach + 1` frames that overlap it
    window_sum: torch.Tensor  # the squared windows, summed at each sample


def griffin_lim(magnitudes: torch.Tensor, phases: torch.Tensor, settings: Sonification) -> torch.Tensor:
    """Makes waveforms (batch, samples) from magnitudes and starting phases, both (batch, bins, frames)."""
    operators = _operators(settings, magnitudes.device)
    reach = operators.reach
    batch, bins, frames = magnitudes.shape
    magnitudes = magnitudes.mT.contiguous()
    phases = phases.mT

    # `spectrogram` is a view of `padded`, as (batch, frames, real or imaginary, bins). Writing to it updates both.
    padded = magnitudes.new_zeros(batch, frames + 2 * reach, 2 * bins)
    spectrogram = padded[:, reach:-reach].unflatten(2, (2, bins))
    spectrogram.copy_(torch.stack([phases.cos(), phases.sin()], dim=2) * magnitudes[:, :, None])

    for _ in range(settings.iterations):
        rebuilt = _round_trip(padded, operators)
        squares = rebuilt.square()
        rebuilt_magnitudes = (squares[..., :bins] + squares[..., bins:]).sqrt_().clamp_(min=1e-20)
        # Keep the rebuilt phases, and put the wanted magnitudes back.
        correction = magnitudes / rebuilt_magnitudes
        torch.mul(rebuilt.unflatten(2, (2, bins)), correction[:, :, None], out=spectrogram)

    hops = _multiply_each(_runs_of_frames(padded, reach + 1), operators.synthesis)
    return _trim(hops.flatten(1), settings.fft_size, settings.samples) / operators.window_sum


def _round_trip(padded: torch.Tensor, operators: _Operators) -> torch.Tensor:
    """Gives what an inverse STFT followed by an STFT would give, as (batch, frames, width)."""
    batch, _, width = padded.shape
    reach = operators.reach
    edge = reach + 1
    neighbourhood = 2 * reach + 1
    rebuilt = _multiply_each(_runs_of_frames(padded, neighbourhood), operators.middle)

    frames = padded[:, reach:-reach]
    opening = frames[:, :neighbourhood].reshape(batch, 1, -1)
    closing = frames[:, -neighbourhood:].reshape(batch, 1, -1)
    rebuilt[:, :edge] = _multiply_each(opening, operators.first).view(batch, edge, width)
    rebuilt[:, -edge:] = _multiply_each(closing, operators.last).view(batch, edge, width)
    return rebuilt


def _runs_of_frames(padded: torch.Tensor, count: int) -> torch.Tensor:
    """Lays every run of `count` consecutive frames out as one row: (batch, runs, count * width)."""
    width = padded.shape[2]
    return padded.flatten(1).unfold(1, count * width, width)


def _multiply_each(rows: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
    # Each clip gets its own product, so its rounding does not depend on the other clips in the batch.
    return torch.bmm(rows.contiguous(), matrix.expand(len(rows), -1, -1))


def _trim(signal: torch.Tensor, fft_size: int, samples: int) -> torch.Tensor:
    """Cuts the last axis to the clip. Frames are centred, so the clip starts half a window in."""
    start = fft_size // 2
    return signal[..., start : start + samples]


@functools.lru_cache(maxsize=4)
def _operators(settings: Sonification, device: torch.device) -> _Operators:
    reach = settings.fft_size // settings.hop - 1
    edge = reach + 1
    neighbourhood = 2 * reach + 1
    window = torch.hann_window(settings.fft_size, dtype=torch.float64)
    waves = _windowed_waves(window, settings)
    width = len(waves)

    # The round trip of a short clip holds every block that is needed.
    frames = 2 * neighbourhood + 1
    round_trip = _round_trip_matrix(waves, window, frames, settings)
    centre = frames // 2
    centre_frame = slice(centre * width, (centre + 1) * width)
    around_centre = slice((centre - reach) * width, (centre + reach + 1) * width)

    # The earliest of the frames that overlap a hop adds its last piece to it, so the pieces go in reverse.
    pieces = waves.view(width, edge, settings.hop).transpose(0, 1).flip(0)
    synthesis = 2 / settings.fft_size * pieces.flatten(0, 1)
    window_sum = _window_sum(window, settings.hop, settings.frames, settings.samples)
    return _Operators(
        reach=reach,
        middle=_to_float32(round_trip[around_centre, centre_frame], device),
        first=_to_float32(round_trip[: neighbourhood * width, : edge * width], device),
        last=_to_float32(round_trip[-neighbourhood * width :, -edge * width :], device),
        synthesis=_to_float32(synthesis, device),
        window_sum=_to_float32(window_sum, device),
    )


def _windowed_waves(window: torch.Tensor, settings: Sonification) -> torch.Tensor:
    """The STFT of one frame as a matrix (width, fft_size). Multiplied by `2 / fft_size`, it serves as the inverse."""
    bins = torch.as_tensor(settings.bins).double()
    times = torch.arange(settings.fft_size).double()
    angles = 2 * np.pi / settings.fft_size * torch.outer(bins, times)
    return torch.cat([angles.cos(), -angles.sin()]) * window


def _round_trip_matrix(waves: torch.Tensor, window: torch.Tensor, frames: int, settings: Sonification) -> torch.Tensor:
    """The inverse STFT and then the STFT of a clip of `frames` frames, as one square matrix."""
    hop = settings.hop
    samples = (frames - 1) * hop + settings.samples % hop  # it ends as far into a hop as the real clip does
    shifted = [F.pad(waves, (frame * hop, (frames - frame) * hop)) for frame in range(frames)]
    forward = _trim(torch.stack(shifted), settings.fft_size, samples).flatten(0, 1)
    inverse = 2 / settings.fft_size * forward / _window_sum(window, hop, frames, samples)
    return inverse @ forward.T


def _window_sum(window: torch.Tensor, hop: int, frames: int, samples: int) -> torch.Tensor:
    total = F.conv_transpose1d(window.new_ones(1, 1, frames), window.square()[None, None], stride=hop)
    return _trim(total.flatten(), len(window), samples)


def _to_float32(matrix: torch.Tensor, device: torch.device) -> torch.Tensor:
    # Far bins barely touch, and products with such tiny numbers would be denormal, which CPUs compute slowly.
    cleaned = torch.where(matrix.abs() < _NEGLIGIBLE, 0, matrix)
    return cleaned.to(device, torch.float32).contiguous()
