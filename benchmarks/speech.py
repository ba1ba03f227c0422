"""Speech features from MP3 on one core, beside librosa; with `corpus`, 550 recordings of 70 s on Ray Data."""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from common import timed
from real_data import data

# isort: split
import librosa
import numpy as np
import soundfile

from alzray.audio.read import read_recording
from alzray.audio.spectrum import mfcc
from alzray.audio.speech import speech_features
from alzray.commands.batch import table_of_files
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.kinds.speech import SpeechInput
from alzray.inputs.prepare import prepare
from alzray.store.place import Place

RATE, FRAMES = 16_000, {"n_fft": 512, "hop_length": 160}


def peer_mfcc(file: Path) -> np.ndarray:
    return librosa.feature.mfcc(y=librosa.load(file, sr=RATE)[0], sr=RATE, n_mels=40, **FRAMES)


def peer_vector(file: Path) -> list[np.ndarray]:
    """One STFT shared by every feature, the same median widths, and YIN in place of the far slower pYIN."""
    wave, feature = librosa.load(file, sr=RATE)[0], librosa.feature
    magnitude = np.abs(librosa.stft(wave, **FRAMES))
    decibels = librosa.power_to_db(feature.melspectrogram(S=magnitude**2, sr=RATE, n_mels=40))
    return [
        cepstra := feature.mfcc(S=decibels),
        feature.delta(cepstra),
        feature.zero_crossing_rate(wave, frame_length=512, hop_length=160),
        feature.chroma_stft(S=magnitude**2, sr=RATE, tuning=0),
        centroid := feature.spectral_centroid(S=magnitude, sr=RATE),
        feature.spectral_bandwidth(S=magnitude, sr=RATE, centroid=centroid),
        feature.spectral_rolloff(S=magnitude, sr=RATE),
        feature.spectral_flatness(S=magnitude),
        librosa.decompose.hpss(magnitude, kernel_size=17, mask=True)[0],
        librosa.onset.onset_detect(onset_envelope=librosa.onset.onset_strength(S=decibels), sr=RATE, hop_length=160),
        librosa.yin(wave, fmin=60, fmax=400, sr=RATE, frame_length=640, hop_length=320),
        librosa.effects.split(wave, top_db=30, frame_length=480, hop_length=160),
    ]


def corpus(files: list[Path]) -> None:
    stereo, rate = soundfile.read(files[-1], dtype="float32")
    with tempfile.TemporaryDirectory() as name, Engine(Place.of(name)) as engine:
        folder = Path(name)
        soundfile.write(folder / "one.mp3", np.tile(stereo, (2, 1))[: 70 * rate], rate)
        paths = [folder / f"{number}.mp3" for number in range(550)]
        for number, path in enumerate(paths):  # a different tag makes each a different file to the cache
            path.write_bytes((folder / "one.mp3").read_bytes() + f"TAG{number}".encode().ljust(128, b"\0"))
        started = time.perf_counter()
        inputs = {"voice": SpeechInput(kind="speech", column="file")}
        found = prepare(inputs, table_of_files(list(map(Place, paths))), Cache(Place(folder)), engine.run_jobs)
        print(
            f"{found.visits.has('voice').sum()} recordings of 70 s in {time.perf_counter() - started:.0f} s, "
            "with Ray's start"
        )


def main() -> None:
    files = sorted((data() / "long-mp3").iterdir())
    length_s = sum(soundfile.info(file).duration for file in files)

    def times_real_time(*works: Callable[[Path], object]) -> np.ndarray:
        """The sides take turns, since a shared machine's speed drifts."""
        seconds = [[[timed(partial(work, file))[1] for work in works] for file in files] for _ in range(5)]
        return length_s / np.min(seconds, axis=0).sum(axis=0)

    for title, own, other in (
        ("MFCC", lambda file: mfcc(read_recording(file)), peer_mfcc),
        ("whole vector", lambda file: speech_features(read_recording(file)), peer_vector),
    ):
        ours, theirs = times_real_time(own, other)
        print(f"{title}, times real time: alzray {ours:.0f}, librosa {theirs:.0f}: {ours / theirs:.1f}x")
    if "corpus" in sys.argv:
        corpus(files)


if __name__ == "__main__":
    main()
