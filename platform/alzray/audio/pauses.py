"""Telling speech from the gaps in it, by loudness."""

from __future__ import annotations

import numpy as np

from alzray.audio import SAMPLE_RATE
from alzray.audio.spectrum import FRAME_RATE, HOP

MIN_PAUSE_S = 0.2
_GUARD_S = 0.05  # left at either end of a pause, where speech fades in and out


def find_pauses(wave: np.ndarray) -> np.ndarray:
    """Start and end, in seconds, of each quiet stretch of at least `MIN_PAUSE_S`: (pauses, 2)."""
    blocks = wave[: len(wave) // HOP * HOP].reshape(-1, HOP)
    power = np.convolve(np.einsum("ij,ij->i", blocks, blocks), np.ones(3), mode="same")
    level = 10 * np.log10(power + 1e-12)
    floor, loud = np.percentile(level, [3, 95])
    # Well under the speech, and near the background. Steady sound has neither, and so no pause.
    quiet = level < min(loud - 8, max(floor + 6, loud - 30))
    stretches = np.flatnonzero(np.diff(quiet, prepend=False, append=False)).reshape(-1, 2) / FRAME_RATE
    return stretches[np.diff(stretches)[:, 0] >= MIN_PAUSE_S - 1e-9]


def cut(wave: np.ndarray, spans_s: np.ndarray) -> np.ndarray:
    """The (spans, 2) stretches of `wave`, joined."""
    return np.concatenate([wave[:0], *(wave[start:stop] for start, stop in np.rint(spans_s * SAMPLE_RATE).astype(int))])


def silence_excerpts(wave: np.ndarray, length_s: float = 0.5, most: int = 8) -> np.ndarray:
    """Up to `most` excerpts (excerpts, samples) of the pauses.

    One length for all, so the amount of pausing is hidden.
    """
    silence = cut(wave, find_pauses(wave) + np.array([_GUARD_S, -_GUARD_S]))
    length = round(length_s * SAMPLE_RATE)
    excerpts = silence[: len(silence) // length * length].reshape(-1, length)
    return excerpts[np.linspace(0, len(excerpts) - 1, min(most, len(excerpts))).astype(int)]
