"""Recognition on one core, beside transformers' pipeline with the same Whisper model, which the argument names.

Both decode greedily, are told the language, and give times. The pipeline gets all recordings at once, and is timed in
both of its ways with long ones. Only that in chunks can make batches. At equal settings, the peer is faster-whisper,
on which alzray is built, with the same 8-bit weights, voice detector and times of words.
It needs `pip install piper-tts jiwer`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from common import timed

# isort: split
import jiwer
import numpy as np
from faster_whisper import BatchedInferencePipeline, WhisperModel
from spoken import RATE, sentences, spoken
from transformers import pipeline

from alzray.audio.recognition import recognise
from alzray.audio.whisper_weights import recogniser_folder
from alzray.text.transcript import words_in

RECORDINGS, SENTENCES = 4, 16  # about a minute each, as in the Pitt corpus
LONGEST_PAUSE_S = 2.0


def ours(folder: Path, waves: list[np.ndarray]) -> list[str]:
    return [" ".join(word.text for word in recognise(wave, folder, "en")[0]) for wave in waves]


def theirs(peer: Any, waves: list[np.ndarray], **options: Any) -> list[str]:
    decoding = {"language": "en", "num_beams": 1}
    return [own["text"] for own in peer(waves, return_timestamps=True, generate_kwargs=decoding, **options)]


def at_equal_settings(peer: BatchedInferencePipeline, waves: list[np.ndarray]) -> list[str]:
    found = (peer.transcribe(wave, "en", beam_size=1, word_timestamps=True)[0] for wave in waves)
    return [" ".join(segment.text for segment in segments) for segments in found]


def as_words(texts: list[str]) -> list[str]:
    return [" ".join(words_in(text)).replace("neighbour", "neighbor") for text in texts]


def main(model: str) -> None:
    rng = np.random.default_rng(1)
    said = [sentences(SENTENCES, 0.3, rng) for _ in range(RECORDINGS)]
    waves = [spoken(own, LONGEST_PAUSE_S, rng) for own in said]
    peer = pipeline("automatic-speech-recognition", model, device="cpu")
    folder = recogniser_folder(model)
    fast_peer = BatchedInferencePipeline(WhisperModel(str(folder), "cpu", cpu_threads=1))
    ways: dict[str, Callable[[list[np.ndarray]], list[str]]] = {
        "alzray": partial(ours, folder),
        "faster-whisper": partial(at_equal_settings, fast_peer),
        "pipeline, in sequence": partial(theirs, peer),
        "pipeline, in chunks": partial(theirs, peer, chunk_length_s=30, batch_size=8),
    }
    minutes = sum(map(len, waves)) / RATE / 60
    print(f"{minutes:.1f} minutes, {sum(len(words_in(' '.join(own))) for own in said)} words")
    for name, way in ways.items():
        way([waves[0][: 2 * RATE]])  # loads the weights
        texts, seconds = timed(partial(way, waves))
        error_rate = jiwer.wer(as_words([" ".join(own) for own in said]), as_words(texts))
        print(f"{name}: {seconds / minutes:.2f} s a minute, word error rate {error_rate:.1%}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
