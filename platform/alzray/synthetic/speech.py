"""Synthetic speech: buzzing syllables, with pauses."""

from __future__ import annotations

import numpy as np

from alzray.audio import SAMPLE_RATE


def synthetic_speech(
    hesitancy: float, pitch_hz: float, generator: np.random.Generator, seconds: float = 6.0
) -> np.ndarray:
    """`hesitancy` from 0 to 1 makes the pauses more frequent and longer."""
    pieces: list[np.ndarray] = []
    while sum(map(len, pieces)) < seconds * SAMPLE_RATE:
        time = np.arange(round(generator.uniform(0.12, 0.25) * SAMPLE_RATE)) / SAMPLE_RATE
        harmonics = pitch_hz * generator.normal(1, 0.06) * np.arange(1, 16)[:, None]
        formants = generator.uniform([300, 900], [800, 2300])
        strengths = 0.1 + np.exp(-(((harmonics - formants) / 200) ** 2)).sum(axis=1)
        pieces.append(0.1 * np.hanning(len(time)) * (strengths @ np.sin(2 * np.pi * harmonics * time)))
        if generator.random() < 0.15 + 0.25 * hesitancy:
            pieces.append(np.zeros(round(generator.uniform(0.3, 0.5 + 0.5 * hesitancy) * SAMPLE_RATE)))
    wave = np.concatenate(pieces)[: round(seconds * SAMPLE_RATE)]
    return (wave + generator.normal(0, 0.002, len(wave))).astype(np.float32)
