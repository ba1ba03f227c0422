"""Telling speech from the gaps in it, by loudness."""

from __future__ import annotations

import numpy as np

from alzray.audio import SAMPLE_RATE
from alzray.audio.spectrum import FRAME_RATE, HOP

MIN_PAUSE_S = 0.2
_GUARD_S = 0.05  # left at either end of a pause, where speech fades in and out
_MIN_DROP_DB = 8  # a pause is at least this far under the speech, so steady sound has none
_SURE_DROP_DB = 30  # this far under the speech is quiet, whatever the background
_BACKGROUND_MARGIN_DB = 6  # this near to the background is quiet too


def find_pauses(wave: np.ndarray) -> np.ndarray:
    """Finds each quiet stretch of at least `MIN_PAUSE_S`. Returns the starts and ends in seconds, as (pauses, 2)."""
    level_db = _level_db(wave)
    background_db, speech_db = np.percentile(level_db, [3, 95])
    threshold_db = max(background_db + _BACKGROUND_MARGIN_DB, speech_db - _SURE_DROP_DB)
    threshold_db = min(speech_db - _MIN_DROP_DB, threshold_db)
    quiet = level_db < threshold_db

    changes = np.flatnonzero(np.diff(quiet, prepend=False, append=False))
    stretches_s = changes.reshape(-1, 2) / FRAME_RATE
    lengths_s = stretches_s[:, 1] - stretches_s[:, 0]
    return stretches_s[lengths_s >= MIN_PAUSE_S - 1e-9]


def cut(wave: np.ndarray, spans_s: np.ndarray) -> np.ndarray:
    """Joins the stretches of `wave` whose starts and ends are in `spans_s`, which is (spans, 2)."""
    spans = np.rint(spans_s * SAMPLE_RATE).astype(int)
    if len(spans) == 0:
        return np.empty(0, dtype=wave.dtype)
    return np.concatenate([wave[start:stop] for start, stop in spans])


def silence_excerpts(wave: np.ndarray, length_s: float = 0.5, most: int = 8) -> np.ndarray:
    """Takes up to `most` excerpts from the pauses, as (excerpts, samples).

    All excerpts have one length, so that they do not show how much the speaker pauses.
    """
    guarded_pauses = find_pauses(wave) + np.array([_GUARD_S, -_GUARD_S])
    excerpts = _whole_blocks(cut(wave, guarded_pauses), round(length_s * SAMPLE_RATE))
    count = min(most, len(excerpts))
    evenly_spread = np.linspace(0, len(excerpts) - 1, count).astype(int)
    return excerpts[evenly_spread]


def _level_db(wave: np.ndarray) -> np.ndarray:
    """The loudness of each frame, together with the frames on either side of it."""
    blocks = _whole_blocks(wave, HOP)
    energy = np.einsum("ij,ij->i", blocks, blocks)
    smoothed = np.convolve(energy, np.ones(3), mode="same")
    return 10 * np.log10(smoothed + 1e-12)


def _whole_blocks(wave: np.ndarray, length: int) -> np.ndarray:
    """Splits `wave` into (blocks, length), and drops what is left over."""
    count = len(wave) // length
    return wave[: count * length].reshape(-1, length)
