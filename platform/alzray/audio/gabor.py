"""The Gabor filter bank, applied through cached kernel spectra."""

from __future__ import annotations

import functools
import math

import numpy as np
import torch

from alzray.audio.sonification_settings import Sonification


def gabor_kernels(settings: Sonification) -> list[np.ndarray]:
    """One complex (orientations, side, side) array per scale, lowest frequency first."""
    angles = np.arange(settings.orientations)[:, None, None] * np.pi / settings.orientations
    kernels = []
    for frequency in np.geomspace(settings.min_cycles_per_pixel, settings.max_cycles_per_pixel, settings.scales):
        radius = math.ceil(3 * max(settings.gamma, settings.eta) / (frequency * math.sqrt(2)))
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        along, across = x * np.cos(angles) + y * np.sin(angles), y * np.cos(angles) - x * np.sin(angles)
        envelope = np.exp(-(frequency**2) * ((along / settings.gamma) ** 2 + (across / settings.eta) ** 2))
        gain = frequency**2 / (np.pi * settings.gamma * settings.eta)
        kernels.append(gain * envelope * np.exp(2j * np.pi * frequency * along))
    return kernels


def gabor_maps(slices: torch.Tensor, settings: Sonification) -> torch.Tensor:
    """Response magnitudes (batch, channels, rows, columns) of (batch, rows, columns), with zeros around the edge."""
    batch, rows, columns = slices.shape
    power = slices.new_empty(batch, settings.scales, settings.orientations, rows, columns)
    spectra: dict[tuple[int, ...], torch.Tensor] = {}
    for scale, kernels in enumerate(_kernel_spectra(settings, rows, columns, slices.device)):
        size = tuple(kernels.shape[1:])
        if size not in spectra:
            spectra[size] = torch.fft.fft2(slices, s=size)[:, None]
        response = torch.fft.ifft2(spectra[size] * kernels, norm="forward")[..., :rows, :columns]
        # Squares and a root are several times faster than `abs`, which guards against an overflow that cannot occur.
        torch.mul(response.real, response.real, out=power[:, scale]).addcmul_(response.imag, response.imag)
    return power.sqrt_().flatten(1, 2)


@functools.lru_cache(maxsize=8)
def _kernel_spectra(settings: Sonification, rows: int, columns: int, device: torch.device) -> list[torch.Tensor]:
    spectra = []
    for kernels in gabor_kernels(settings):
        radius = kernels.shape[1] // 2
        # One radius of padding is enough: what wraps around then falls on zeros.
        size = [_fast_length(max(side + radius, 2 * radius + 1)) for side in (rows, columns)]
        padded = np.zeros((len(kernels), *size), dtype=complex)
        padded[:, : kernels.shape[1], : kernels.shape[2]] = kernels
        spectrum = np.fft.fft2(np.roll(padded, (-radius, -radius), axis=(1, 2)), norm="forward")
        spectra.append(torch.as_tensor(spectrum, dtype=torch.complex64, device=device))
    return spectra


def _fast_length(least: int) -> int:
    return min(odd * 2 ** max(0, math.ceil(math.log2(least / odd))) for odd in (1, 3, 5, 7, 25))
