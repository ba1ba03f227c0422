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


@dataclass(frozen=True)
class _Operators:
    """Spectrograms are (batch, frames, 2 * bins): real parts, then imaginary parts."""

    reach: int  # frames on either side that overlap a frame
    middle: torch.Tensor  # ((2 * reach + 1) * width, width)
    first: torch.Tensor  # the same for the frames at each end, where the windows add up differently
    last: torch.Tensor
    synthesis: torch.Tensor  # ((reach + 1) * width, hop)
    window_sum: torch.Tensor


def griffin_lim(magnitudes: torch.Tensor, phases: torch.Tensor, settings: Sonification) -> torch.Tensor:
    """Waveforms (batch, samples) from (batch, bins, frames) magnitudes and starting phases."""
    ops = _operators(settings, magnitudes.device)
    batch, bins, frames = magnitudes.shape
    reach, edge, width = ops.reach, ops.reach + 1, 2 * bins
    magnitudes, phases = magnitudes.mT.contiguous(), phases.mT
    padded = magnitudes.new_zeros(batch, frames + 2 * reach, width)
    current = padded[:, reach:-reach].unflatten(2, (2, bins))
    current.copy_(torch.stack([phases.cos(), phases.sin()], dim=2) * magnitudes[:, :, None])
    ends = edge + reach
    for _ in range(settings.iterations):
        rebuilt = _per_slice(_neighbours(padded, 2 * reach + 1), ops.middle)
        rebuilt[:, :edge] = _per_slice(current[:, :ends].reshape(batch, 1, -1), ops.first).view(batch, edge, width)
        rebuilt[:, -edge:] = _per_slice(current[:, -ends:].reshape(batch, 1, -1), ops.last).view(batch, edge, width)
        squares = rebuilt.square()
        length = (squares[..., :bins] + squares[..., bins:]).sqrt_().clamp_(min=1e-20)
        torch.mul(rebuilt.unflatten(2, (2, bins)), (magnitudes / length)[:, :, None], out=current)
    overlapped = _per_slice(_neighbours(padded, reach + 1), ops.synthesis).flatten(1)
    return overlapped[:, settings.fft_size // 2 :][:, : settings.samples] / ops.window_sum


def _neighbours(padded: torch.Tensor, count: int) -> torch.Tensor:
    width = padded.shape[2]
    return padded.flatten(1).unfold(1, count * width, width)


def _per_slice(rows: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
    # A product per slice, not one for the batch: rounding then does not depend on a slice's neighbours.
    return torch.bmm(rows.contiguous(), matrix.expand(len(rows), -1, -1))


@functools.lru_cache(maxsize=4)
def _operators(settings: Sonification, device: torch.device) -> _Operators:
    size, hop, width = settings.fft_size, settings.hop, 2 * len(settings.bins)
    reach = size // hop - 1
    edge, ends = reach + 1, 2 * reach + 1
    window = torch.hann_window(size, dtype=torch.float64)
    angle = 2 * np.pi / size * torch.outer(torch.as_tensor(settings.bins).double(), torch.arange(size).double())
    waves = torch.cat([angle.cos(), -angle.sin()]) * window  # (width, size); times 2 / size it is the inverse

    def window_sum(frames: int, samples: int) -> torch.Tensor:
        total = F.conv_transpose1d(window.new_ones(1, 1, frames), window.square()[None, None], stride=hop)
        return total.flatten()[size // 2 :][:samples]

    # The exact map on a short clip that ends as the real one does holds every block that is needed.
    frames = 2 * ends + 1
    samples = (frames - 1) * hop + settings.samples % hop
    placed = torch.stack([F.pad(waves, (t * hop, (frames - t) * hop)) for t in range(frames)])
    placed = placed[..., size // 2 :][..., :samples].flatten(0, 1)
    exact = (2 / size * placed / window_sum(frames, samples)) @ placed.T
    centre = frames // 2
    operators = [
        exact[(centre - reach) * width : (centre + edge) * width, centre * width : (centre + 1) * width],
        exact[: ends * width, : edge * width],
        exact[-ends * width :, -edge * width :],
        2 / size * waves.view(width, edge, hop).transpose(0, 1).flip(0).flatten(0, 1),
        window_sum(settings.frames, settings.samples),
    ]
    # Far bins barely touch, and products with such tiny numbers would be denormal, which CPUs compute slowly.
    cleaned = (torch.where(part.abs() < 1e-12, 0, part).to(device, torch.float32).contiguous() for part in operators)
    return _Operators(reach, *cleaned)
