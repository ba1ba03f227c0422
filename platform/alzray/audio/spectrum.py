"""Frames, spectra and MFCC: 32 ms Hann windows every 10 ms, centred, with 40 Slaney mel bands."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from alzray.audio import SAMPLE_RATE
from alzray.basics.errors import InputError

FFT_SIZE = 512
HOP = 160
MEL_BANDS = 40
FRAME_RATE = SAMPLE_RATE // HOP
FREQUENCIES_HZ = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE).astype(np.float32)
_WINDOW = np.hanning(FFT_SIZE + 1)[:-1].astype(np.float32)
_RANGE_DB = 80.0
_CHUNK_FRAMES = 1000
_MFCC_CHUNK_FRAMES = 256  # so few stay in the processor's cache
# Slaney's mel scale is linear up to this knee, and logarithmic above it.
_KNEE_HZ = 1000
_KNEE_MEL = 15
_LOG_STEP_PER_MEL = np.log(6.4) / 27


def frame_chunks(
    wave: np.ndarray, size: int = FFT_SIZE, hop: int = HOP, chunk_frames: int = _CHUNK_FRAMES
) -> Iterator[np.ndarray]:
    """Yields centred frames in chunks of (frames, size), so that memory does not grow with the recording."""
    frame_count = 1 + len(wave) // hop
    for first_frame in range(0, frame_count, chunk_frames):
        frames_in_chunk = min(chunk_frames, frame_count - first_frame)
        start = first_frame * hop - size // 2
        stop = start + (frames_in_chunk - 1) * hop + size
        zeros_before = max(0, -start)
        zeros_after = max(0, stop - len(wave))
        piece = np.pad(wave[max(0, start) : stop], (zeros_before, zeros_after))
        yield sliding_window_view(piece, size)[::hop]


def power_spectrum(frames: np.ndarray) -> np.ndarray:
    spectrum = fft.rfft(frames * _WINDOW)
    return spectrum.real**2 + spectrum.imag**2


def mel_decibels(mel_power: np.ndarray) -> np.ndarray:
    decibels = 10 * np.log10(np.maximum(mel_power, 1e-10))
    return np.maximum(decibels, decibels.max() - _RANGE_DB)


def cepstra(decibels: np.ndarray, count: int) -> np.ndarray:
    dct_matrix = fft.dct(np.eye(MEL_BANDS, dtype=np.float32), norm="ortho")
    return decibels @ dct_matrix[:, :count]


def mfcc(wave: np.ndarray, count: int = 20) -> np.ndarray:
    """Computes mel-frequency cepstral coefficients, in windows of 32 ms that are 10 ms apart.

    Args:
        wave: Mono samples at 16 kHz, as `read_recording` returns them.
        count: How many coefficients to keep. There are 40 in all.

    Returns:
        An array of (count, frames).

    Example:
        >>> import alzray
        >>> import numpy as np
        >>> one_second = np.random.default_rng(0).normal(0, 0.1, 16_000)
        >>> alzray.mfcc(one_second, count=13).shape
        (13, 101)
    """
    if not 1 <= count <= MEL_BANDS:
        raise InputError(f"count: there are {MEL_BANDS} coefficients, so give a number from 1 to {MEL_BANDS}.")
    chunks = frame_chunks(wave, chunk_frames=_MFCC_CHUNK_FRAMES)
    mel_power = np.concatenate([power_spectrum(frames) @ mel_filters() for frames in chunks])
    return cepstra(mel_decibels(mel_power), count).T


@functools.cache
def mel_filters() -> np.ndarray:
    """Builds the triangular mel filters, as (bins, bands). Each has an area of one."""
    edges_hz = _band_edges_hz()
    triangles = []
    for band in range(MEL_BANDS):
        low, centre, high = edges_hz[band : band + 3]
        peak = 2 / (high - low)
        triangles.append(np.interp(FREQUENCIES_HZ, [low, centre, high], [0, peak, 0]))
    return np.array(triangles, dtype=np.float32).T.copy()


def _band_edges_hz() -> np.ndarray:
    nyquist_hz = SAMPLE_RATE / 2
    nyquist_mel = _KNEE_MEL + np.log(nyquist_hz / _KNEE_HZ) / _LOG_STEP_PER_MEL
    mels = np.linspace(0, nyquist_mel, MEL_BANDS + 2)
    below_knee = mels * 200 / 3  # Slaney's 66.7 Hz per mel
    above_knee = _KNEE_HZ * np.exp(_LOG_STEP_PER_MEL * (mels - _KNEE_MEL))
    return np.where(mels < _KNEE_MEL, below_knee, above_knee)
