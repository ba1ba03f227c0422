"""Frames, spectra and MFCC: 32 ms Hann windows every 10 ms, centred, with 40 Slaney mel bands."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from alzray.audio import SAMPLE_RATE

FFT_SIZE, HOP, MEL_BANDS = 512, 160, 40
FRAME_RATE = SAMPLE_RATE // HOP
FREQUENCIES_HZ = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE).astype(np.float32)
_WINDOW = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
_RANGE_DB = 80.0
_CHUNK_FRAMES = 1000


def frame_chunks(wave: np.ndarray, size: int = FFT_SIZE, hop: int = HOP) -> Iterator[np.ndarray]:
    """Centred frames, some (frames, size) at a time, so that memory does not grow with the recording."""
    count = 1 + len(wave) // hop
    for first in range(0, count, _CHUNK_FRAMES):
        start = first * hop - size // 2
        stop = start + (min(_CHUNK_FRAMES, count - first) - 1) * hop + size
        piece = np.pad(wave[max(0, start) : stop], (max(0, -start), max(0, stop - len(wave))))
        yield sliding_window_view(piece, size)[::hop]


def power_spectrum(frames: np.ndarray) -> np.ndarray:
    spectrum = fft.rfft(frames * _WINDOW)
    return spectrum.real**2 + spectrum.imag**2


def mel_decibels(mel_power: np.ndarray) -> np.ndarray:
    decibels = 10 * np.log10(np.maximum(mel_power, 1e-10))
    return np.maximum(decibels, decibels.max() - _RANGE_DB)


def cepstra(decibels: np.ndarray, count: int) -> np.ndarray:
    return decibels @ fft.dct(np.eye(MEL_BANDS, dtype=np.float32), norm="ortho")[:, :count]


def mfcc(wave: np.ndarray, count: int = 20) -> np.ndarray:
    """(count, frames) mel-frequency cepstral coefficients."""
    mel_power = np.concatenate([power_spectrum(frames) @ mel_filters() for frames in frame_chunks(wave)])
    return cepstra(mel_decibels(mel_power), count).T


@functools.cache
def mel_filters() -> np.ndarray:
    """(bins, bands). Slaney's scale is linear up to 1 kHz (15 mel) and logarithmic above; bands have unit area."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / log_step, MEL_BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    triangles = [
        np.interp(FREQUENCIES_HZ, edges[band : band + 3], [0, 2 / (edges[band + 2] - edges[band]), 0])
        for band in range(MEL_BANDS)
    ]
    return np.array(triangles, dtype=np.float32).T.copy()
