"""Fundamental frequency by YIN (de Cheveigné and Kawahara, 2002)."""

from __future__ import annotations

import numpy as np
from scipy import fft

from alzray.audio import SAMPLE_RATE
from alzray.audio.spectrum import frame_chunks

MIN_HZ, MAX_HZ = 60, 400
FRAME, HOP = 640, 320
_SHORTEST, _LONGEST = SAMPLE_RATE // MAX_HZ, SAMPLE_RATE // MIN_HZ + 1
_COMPARED = FRAME - _LONGEST - 1
_FIRST_DIP, _VOICED = 0.15, 0.3


def pitch_hz(wave: np.ndarray) -> np.ndarray:
    """One value per 20 ms; NaN where there is no voice."""
    return np.concatenate([_pitch_of(frames) for frames in frame_chunks(wave, FRAME, HOP)])


def _pitch_of(frames: np.ndarray) -> np.ndarray:
    lags = _LONGEST + 2
    products = fft.irfft(fft.rfft(frames) * fft.rfft(frames[:, :_COMPARED], FRAME).conj(), FRAME)[:, :lags]
    running = np.pad(np.cumsum(frames**2, axis=1), ((0, 0), (1, 0)))
    energy = running[:, _COMPARED : _COMPARED + lags] - running[:, :lags]
    difference = np.maximum(energy[:, :1] + energy - 2 * products, 0)[:, 1:] + np.float32(1e-12)
    relative = difference * np.arange(1, lags, dtype=np.float32) / np.cumsum(difference, axis=1)
    before, here, after = (relative[:, _SHORTEST - 1 + shift : _LONGEST + shift] for shift in (-1, 0, 1))
    dips = (here < before) & (here <= after) & (here < _FIRST_DIP)
    best = np.where(dips.any(axis=1), dips.argmax(axis=1), here.argmin(axis=1))
    left, centre, right = (part[np.arange(len(frames)), best] for part in (before, here, after))
    offset = np.clip((left - right) / np.maximum(2 * (left - 2 * centre + right), 1e-9), -1, 1)
    return np.where(centre < _VOICED, SAMPLE_RATE / (_SHORTEST + best + offset), np.nan)
