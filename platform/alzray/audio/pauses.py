"""Telling speech from the gaps in it, by loudness."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from alzray.audio import SAMPLE_RATE
from alzray.audio.spectrum import FRAME_RATE, HOP

MIN_PAUSE_S = 0.2
_GUARD_S = 0.05  # left at either end of a pause, where speech fades in and out
_MIN_DROP_DB = 8  # a pause is at least this far under the speech, so steady sound has none
_MIN_VOICELESS_DROP_DB = 15  # a held vowel can fade by more than `_MIN_DROP_DB`, and still has its pitch
_SURE_DROP_DB = 30  # this far under the speech is quiet, whatever the background
_BACKGROUND_MARGIN_DB = 6  # this near to the background is quiet too
_EXCERPT_MARGIN_DB = 10  # what is further above the background may be a quiet speaker beside a loud one
_DIGITAL_SILENCE = 1e-7  # the span of a frame's samples
_FEWEST_GATED_PAUSES = 4
_LONGEST_GATED_TURN_S = 15  # on average
_LEAST_BACKGROUND_SHARE = 0.9  # of a stretch in which nobody speaks; the rest is a breath or a fading word
_MUTED_DROP_DB = 20  # this far under the background, a name or an interviewer has been taken out


@dataclass(frozen=True)
class Loudness:
    frames_db: np.ndarray  # of each frame, together with the frames on either side of it
    background_db: float
    speech_db: float

    @classmethod
    def of(cls, wave: np.ndarray, padding_is_background: bool = False) -> Loudness:
        """Digital silence, as in padding or a muted name, says nothing of how loud the room is.

        But a phone's noise gate makes it in every pause, and it is then all the background that there is.
        """
        blocks = _whole_blocks(wave, HOP)
        energy = np.einsum("ij,ij->i", blocks, blocks)
        frames_db = 10 * np.log10(np.convolve(energy, np.ones(3), mode="same") + 1e-12)
        is_recorded = np.ptp(blocks, axis=1) > _DIGITAL_SILENCE
        silences = np.count_nonzero(np.diff(is_recorded, prepend=True) & ~is_recorded)
        is_gated = silences >= max(_FEWEST_GATED_PAUSES, len(wave) / SAMPLE_RATE / _LONGEST_GATED_TURN_S)
        counts_all = padding_is_background or is_gated or not is_recorded.any()
        counted = frames_db if counts_all else frames_db[is_recorded]
        return cls(frames_db, *np.percentile(counted, [3, 95]))

    @property
    def quiet_db(self) -> float:
        threshold_db = max(self.background_db + _BACKGROUND_MARGIN_DB, self.speech_db - _SURE_DROP_DB)
        return min(self.speech_db - _MIN_DROP_DB, threshold_db)

    @property
    def voiceless_db(self) -> float:
        return min(self.quiet_db, self.speech_db - _MIN_VOICELESS_DROP_DB)

    @property
    def loudest_background_db(self) -> float:
        return min(self.quiet_db, self.background_db + _EXCERPT_MARGIN_DB)

    def pauses(self) -> np.ndarray:
        """The start and end in seconds of each quiet stretch of at least `MIN_PAUSE_S`, as (pauses, 2)."""
        return self.stretches_under(self.quiet_db)

    def stretches_under(self, threshold_db: float) -> np.ndarray:
        changes = np.flatnonzero(np.diff(self.frames_db < threshold_db, prepend=False, append=False))
        stretches_s = changes.reshape(-1, 2) / FRAME_RATE
        lengths_s = stretches_s[:, 1] - stretches_s[:, 0]
        return stretches_s[lengths_s >= MIN_PAUSE_S - 1e-9]

    def hold_only_background(self, spans_s: np.ndarray) -> np.ndarray:
        """For each of (spans, 2)."""
        is_muted = self.frames_db < self.background_db - _MUTED_DROP_DB
        so_far = np.r_[0, np.cumsum((self.frames_db < self.loudest_background_db) & ~is_muted)]
        starts, ends = np.rint(spans_s * FRAME_RATE).astype(int).clip(max=len(self.frames_db)).T
        return np.asarray(so_far[ends] - so_far[starts] >= _LEAST_BACKGROUND_SHARE * (ends - starts))

    def is_too_faint_for_a_voice(self, samples: np.ndarray) -> np.ndarray:
        """At these positions in the wave. The hum of the mains has a pitch too."""
        frames = np.minimum(samples // HOP, len(self.frames_db) - 1)
        return self.frames_db[frames] < self.voiceless_db


def cut(wave: np.ndarray, spans_s: np.ndarray) -> np.ndarray:
    """Joins the stretches of `wave` whose starts and ends are in `spans_s`, which is (spans, 2)."""
    spans = np.rint(spans_s * SAMPLE_RATE).astype(int)
    if len(spans) == 0:
        return np.empty(0, dtype=wave.dtype)
    return np.concatenate([wave[start:stop] for start, stop in spans])


def without_silent_ends(wave: np.ndarray) -> np.ndarray:
    """They show when the recorder was switched on and off, and would pass for the longest pauses."""
    loudness = Loudness.of(wave)
    first, last = 0, len(wave)
    for start, end in np.rint(loudness.stretches_under(loudness.voiceless_db) * FRAME_RATE).astype(int):
        if start == 0:
            first = end * HOP
        elif end == len(loudness.frames_db):
            last = start * HOP
    return wave[first:last]


def silence_excerpts(wave: np.ndarray, length_s: float = 0.5, most: int = 8) -> np.ndarray:
    """Takes up to `most` excerpts of the background from the pauses, as (excerpts, samples).

    All excerpts have one length, so that they do not show how much the speaker pauses.
    """
    loudness = Loudness.of(wave)
    pauses = loudness.stretches_under(loudness.loudest_background_db)
    excerpts = _whole_blocks(cut(wave, pauses + np.array([_GUARD_S, -_GUARD_S])), round(length_s * SAMPLE_RATE))
    count = min(most, len(excerpts))
    evenly_spread = np.linspace(0, len(excerpts) - 1, count).astype(int)
    return excerpts[evenly_spread]


def _whole_blocks(wave: np.ndarray, length: int) -> np.ndarray:
    """Splits `wave` into (blocks, length), and drops what is left over."""
    count = len(wave) // length
    return wave[: count * length].reshape(-1, length)
