"""Synthetic speech: buzzing syllables, with pauses."""

from __future__ import annotations

import numpy as np

from alzray.audio import SAMPLE_RATE

_HARMONICS = 15
_LOWEST_FORMANTS_HZ = (300, 900)  # the first and the second
_HIGHEST_FORMANTS_HZ = (800, 2300)
_FORMANT_WIDTH_HZ = 200
_NOISE_SD = 0.002


def synthetic_speech(
    hesitancy: float, pitch_hz: float, generator: np.random.Generator, seconds: float = 6.0
) -> np.ndarray:
    """Makes one recording. `hesitancy` runs from 0 to 1, and makes the pauses more frequent and longer."""
    pause_chance = 0.15 + 0.25 * hesitancy
    longest_pause_s = 0.5 + 0.5 * hesitancy
    pieces: list[np.ndarray] = []
    while sum(len(piece) for piece in pieces) < seconds * SAMPLE_RATE:
        pieces.append(_syllable(pitch_hz, generator))
        if generator.random() < pause_chance:
            pause_s = generator.uniform(0.3, longest_pause_s)
            pieces.append(np.zeros(round(pause_s * SAMPLE_RATE)))
    wave = np.concatenate(pieces)[: round(seconds * SAMPLE_RATE)]
    noise = generator.normal(0, _NOISE_SD, len(wave))
    return (wave + noise).astype(np.float32)


def _syllable(pitch_hz: float, generator: np.random.Generator) -> np.ndarray:
    """Makes a short buzz whose harmonics are loudest near two random formants, as a vowel's are."""
    length_s = generator.uniform(0.12, 0.25)
    times_s = np.arange(round(length_s * SAMPLE_RATE)) / SAMPLE_RATE
    fundamental_hz = pitch_hz * generator.normal(1, 0.06)
    harmonics_hz = fundamental_hz * np.arange(1, _HARMONICS + 1)[:, None]
    formants_hz = generator.uniform(_LOWEST_FORMANTS_HZ, _HIGHEST_FORMANTS_HZ)
    distances = (harmonics_hz - formants_hz) / _FORMANT_WIDTH_HZ
    strengths = 0.1 + np.exp(-(distances**2)).sum(axis=1)
    buzz = strengths @ np.sin(2 * np.pi * harmonics_hz * times_s)
    envelope = 0.1 * np.hanning(len(times_s))
    return envelope * buzz
