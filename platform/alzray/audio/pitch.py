"""Fundamental frequency by YIN (de Cheveigné and Kawahara, 2002)."""

from __future__ import annotations

import numpy as np
from scipy import fft

from alzray.audio import SAMPLE_RATE
from alzray.audio.spectrum import frame_chunks

MIN_HZ, MAX_HZ = 60, 400
FRAME = 640
HOP = 320
# A lag is a candidate for the period, in samples.
_MIN_LAG = SAMPLE_RATE // MAX_HZ
_MAX_LAG = SAMPLE_RATE // MIN_HZ + 1
_COMPARED = FRAME - _MAX_LAG - 1  # how many samples are compared with their shifted copy
_DIP_THRESHOLD = 0.15
_VOICED_THRESHOLD = 0.3


def pitch_hz(wave: np.ndarray) -> np.ndarray:
    """Gives one pitch per 20 ms, which is NaN where there is no voice."""
    return np.concatenate([_pitch_of(frames) for frames in frame_chunks(wave, FRAME, HOP)])


def _pitch_of(frames: np.ndarray) -> np.ndarray:
    difference = _normalised_difference(frames)
    # Column 0 is lag 1, so `here` runs from the shortest lag to the longest.
    before = difference[:, _MIN_LAG - 2 : _MAX_LAG - 1]
    here = difference[:, _MIN_LAG - 1 : _MAX_LAG]
    after = difference[:, _MIN_LAG : _MAX_LAG + 1]

    # The period is at the first deep dip, or at the lowest point if no dip is deep enough.
    is_dip = (here < before) & (here <= after) & (here < _DIP_THRESHOLD)
    best = np.where(is_dip.any(axis=1), is_dip.argmax(axis=1), here.argmin(axis=1))

    # A parabola through three lags places the dip between samples.
    at_best = (np.arange(len(frames)), best)
    left, centre, right = before[at_best], here[at_best], after[at_best]
    curvature = left - 2 * centre + right
    offset = np.clip((left - right) / np.maximum(2 * curvature, 1e-9), -1, 1)
    period = _MIN_LAG + best + offset
    return np.where(centre < _VOICED_THRESHOLD, SAMPLE_RATE / period, np.nan)


def _normalised_difference(frames: np.ndarray) -> np.ndarray:
    """YIN's cumulative mean normalised difference, as (frames, lags), for lags from 1 to `_MAX_LAG + 1`."""
    lag_count = _MAX_LAG + 2
    cross_spectrum = fft.rfft(frames) * fft.rfft(frames[:, :_COMPARED], FRAME).conj()
    correlation = fft.irfft(cross_spectrum, FRAME)[:, :lag_count]
    running_energy = np.pad(np.cumsum(frames**2, axis=1), ((0, 0), (1, 0)))
    energy = running_energy[:, _COMPARED : _COMPARED + lag_count] - running_energy[:, :lag_count]
    difference = np.maximum(energy[:, :1] + energy - 2 * correlation, 0)
    difference = difference[:, 1:] + np.float32(1e-12)
    lags = np.arange(1, lag_count, dtype=np.float32)
    return difference * lags / np.cumsum(difference, axis=1)
