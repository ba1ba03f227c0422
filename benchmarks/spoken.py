"""Synthetic picture descriptions, spoken by one text-to-speech voice. It needs `pip install piper-tts`."""

from __future__ import annotations

import functools
import os
from typing import Any

import numpy as np
import soxr

RATE = 16_000
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_WHO = ["The boy", "The girl", "His sister", "Her brother", "The mother", "A neighbour", "The old man", "My friend"]
_DOES = ["is holding", "has dropped", "is looking for", "wants", "points at", "forgot about", "is washing", "carries"]
_WHERE = ["in the kitchen", "near the window", "behind the door", "in the garden", "by the sink", "after dinner"]
PRECISE = ["a towel", "the plate", "that spoon", "a cookie", "the basket", "some bread", "a ladder"]
VAGUE = ["a thing", "the stuff", "that one", "something", "the other one", "some things", "whatever"]


def sentences(count: int, vague_share: float, rng: np.random.Generator) -> list[str]:
    said = []
    for _ in range(count):
        what = rng.choice(VAGUE if rng.random() < vague_share else PRECISE)
        said.append(f"{rng.choice(_WHO)} {rng.choice(_DOES)} {what} {rng.choice(_WHERE)}.")
    return said


def spoken(said: list[str], longest_pause_s: float, rng: np.random.Generator) -> np.ndarray:
    """Each call is another speaker: the voice gets a speed, a pitch and a room's noise."""
    from piper import SynthesisConfig

    voice = _voice()
    settings = SynthesisConfig(length_scale=rng.uniform(0.9, 1.2))
    rate = voice.config.sample_rate * rng.uniform(0.88, 1.08)
    pieces = []
    for sentence in said:
        pieces += [soxr.resample(chunk.audio_float_array, rate, RATE) for chunk in voice.synthesize(sentence, settings)]
        pieces.append(np.zeros(int(rng.uniform(0.2, longest_pause_s) * RATE)))
    wave = 0.5 * np.concatenate(pieces)
    return (wave + rng.normal(0, rng.uniform(0.001, 0.005), len(wave))).astype(np.float32)


@functools.cache
def _voice() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    hf_hub_download("rhasspy/piper-voices", f"{_VOICE}.json")
    return PiperVoice.load(hf_hub_download("rhasspy/piper-voices", _VOICE))
