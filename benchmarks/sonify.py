"""Sonification on one core beside SciPy and librosa; with `command`, 6,000 slices through `alzray sonify`."""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import timed
from real_data import data

# isort: split
import librosa
import numpy as np
from PIL import Image
from scipy.signal import fftconvolve

from alzray.audio.gabor import gabor_kernels
from alzray.audio.paths import pixel_order
from alzray.audio.sonification_settings import Sonification
from alzray.audio.sonify import bands, sonify
from alzray.mri.pictures import read_picture

SETTINGS = Sonification()
KERNELS = [kernel.astype(np.complex64) for scale in gabor_kernels(SETTINGS) for kernel in scale]
PATH = pixel_order(176, 176, "hilbert")
SIZES = np.array([len(piece) for piece in np.array_split(PATH, SETTINGS.frames)])


def peer(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    maps = np.array([np.abs(fftconvolve(picture, kernel, "same")).ravel()[PATH] for kernel in KERNELS])
    magnitudes = np.add.reduceat(maps, SIZES.cumsum() - SIZES, axis=1) / SIZES
    spectrum = np.zeros((513, SETTINGS.frames), dtype=np.float32)
    spectrum[SETTINGS.bins] = magnitudes / magnitudes.max()
    return spectrum, librosa.griffinlim(spectrum, n_iter=32, hop_length=256, momentum=0, random_state=0, length=80_000)


def spectral_error(wave: np.ndarray, wanted: np.ndarray) -> float:
    found = np.abs(librosa.stft(wave, n_fft=1024, hop_length=256))
    return float(np.linalg.norm(found * (found * wanted).sum() / (found**2).sum() - wanted) / np.linalg.norm(wanted))


def through_the_command(slices: np.ndarray, count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            pixels = np.roll(slices[number % len(slices)], number // len(slices) % 100, axis=0)
            Image.fromarray((255 * pixels).astype(np.uint8)).save(Path(folder) / f"{number}.png", compress_level=1)
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "alzray", "sonify", folder, "--out", f"{folder}/sound"], check=True)
        seconds = time.perf_counter() - started
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(
        f"command: {count} slices in {seconds:.1f} s, {count / seconds:.0f} a second; largest process {peak_gb:.2f} GB"
    )


def main() -> None:
    slices = np.stack([read_picture(file) for file in sorted((data() / "oasis1-slices/coronal").iterdir())[:48]])
    peer(slices[0]), sonify(slices[0])
    theirs, their_s = timed(lambda: [peer(picture) for picture in slices])
    ours, our_s = timed(lambda: sonify(slices), repeats=3)
    print(
        f"ms a slice: alzray {1e3 * our_s / len(slices):.1f}, peer {1e3 * their_s / len(slices):.1f}: "
        f"{their_s / our_s:.1f}x"
    )
    print("largest difference in bands:", np.abs(bands(slices) - [wanted[SETTINGS.bins] for wanted, _ in theirs]).max())
    errors = [
        [spectral_error(w, wanted) for w in (own, wave)] for own, (wanted, wave) in zip(ours, theirs, strict=True)
    ]
    print("mean spectral error, alzray and librosa:", np.mean(errors, axis=0).round(5))
    print(
        f"standard error of their difference, from the random phases: {np.diff(errors).std() / len(errors) ** 0.5:.5f}"
    )
    if "command" in sys.argv:
        print(f"twice the one-core rate: {2 * len(slices) / our_s:.0f} a second")
        through_the_command(slices, 6000)


if __name__ == "__main__":
    main()
