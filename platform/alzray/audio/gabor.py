"""The Gabor filter bank, applied through cached kernel spectra."""

from __future__ import annotations

import functools
import math

import numpy as np
import torch

from alzray.audio.sonification_settings import Sonification

_KERNEL_RADIUS_SIGMAS = 3
_FAST_ODD_FACTORS = (1, 3, 5, 7, 25)  # the FFT is fast on one of these times a power of two


def gabor_kernels(settings: Sonification) -> list[np.ndarray]:
    """Builds one complex (orientations, side, side) array per scale, lowest frequency first."""
    gamma, eta = settings.gamma, settings.eta
    angles = np.arange(settings.orientations)[:, None, None] * np.pi / settings.orientations
    kernels = []
    for frequency in np.geomspace(settings.min_cycles_per_pixel, settings.max_cycles_per_pixel, settings.scales):
        radius = math.ceil(_KERNEL_RADIUS_SIGMAS * max(gamma, eta) / (frequency * math.sqrt(2)))
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        along = x * np.cos(angles) + y * np.sin(angles)
        across = y * np.cos(angles) - x * np.sin(angles)
        envelope = np.exp(-(frequency**2) * ((along / gamma) ** 2 + (across / eta) ** 2))
        carrier = np.exp(2j * np.pi * frequency * along)
        gain = frequency**2 / (np.pi * gamma * eta)
        kernels.append(gain * envelope * carrier)
    return kernels


def gabor_maps(slices: torch.Tensor, settings: Sonification) -> torch.Tensor:
    """Filters (batch, rows, columns), and returns the responses' magnitudes as (batch, channels, rows, columns).

    Pixels beyond the edge count as zero.
    """
    batch, rows, columns = slices.shape
    power = slices.new_empty(batch, settings.scales, settings.orientations, rows, columns)
    slice_spectra: dict[tuple[int, ...], torch.Tensor] = {}
    for scale, kernel_spectra in enumerate(_kernel_spectra(settings, rows, columns, slices.device)):
        size = tuple(kernel_spectra.shape[1:])
        if size not in slice_spectra:
            slice_spectra[size] = torch.fft.fft2(slices, s=size)[:, None]
        response = torch.fft.ifft2(slice_spectra[size] * kernel_spectra, norm="forward")[..., :rows, :columns]
        # Squares and a root are several times faster than `abs`, which guards against an overflow that cannot occur.
        scale_power = power[:, scale]
        torch.mul(response.real, response.real, out=scale_power)
        scale_power.addcmul_(response.imag, response.imag)
    return power.sqrt_().flatten(1, 2)


@functools.lru_cache(maxsize=8)
def _kernel_spectra(settings: Sonification, rows: int, columns: int, device: torch.device) -> list[torch.Tensor]:
    spectra = []
    for kernels in gabor_kernels(settings):
        orientations, kernel_side, _ = kernels.shape
        radius = kernel_side // 2
        # One radius of padding is enough: what wraps around then falls on zeros.
        size = [_fast_length(max(side + radius, kernel_side)) for side in (rows, columns)]
        padded = np.zeros((orientations, *size), dtype=complex)
        padded[:, :kernel_side, :kernel_side] = kernels
        centred_on_origin = np.roll(padded, (-radius, -radius), axis=(1, 2))
        spectrum = np.fft.fft2(centred_on_origin, norm="forward")
        spectra.append(torch.as_tensor(spectrum, dtype=torch.complex64, device=device))
    return spectra


def _fast_length(least: int) -> int:
    """The shortest length of at least `least` on which the FFT is fast."""
    lengths = []
    for length in _FAST_ODD_FACTORS:
        while length < least:
            length *= 2
        lengths.append(length)
    return min(lengths)
