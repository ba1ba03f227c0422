"""The features of a speech recording: one summary vector, and MFCC frames in windows."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from alzray.audio import SAMPLE_RATE
from alzray.audio.pauses import find_pauses
from alzray.audio.pitch import pitch_hz
from alzray.audio.spectrum import (
    FRAME_RATE,
    FREQUENCIES_HZ,
    cepstra,
    frame_chunks,
    mel_decibels,
    mel_filters,
    power_spectrum,
)

MEDIAN_WIDTH = 17  # frames and bins, for the harmonic and percussive parts
_SHAPES = ("zero_crossings", "centroid_hz", "bandwidth_hz", "rolloff_hz", "flatness")
_NOTES = ("C", "Cs", "D", "Ds", "E", "F", "Fs", "G", "Gs", "A", "As", "B")


@dataclass(frozen=True)
class SpeechFeatures:
    summary: dict[str, float]  # NaN where undefined, such as the pitch of a whisper
    mfcc: np.ndarray  # (coefficients, frames)


def speech_features(wave: np.ndarray, mfcc_count: int = 20) -> SpeechFeatures:
    mel_power, shapes, pitch_classes, harmonic, total = [], [], [], 0.0, 1e-20
    for frames in frame_chunks(wave):
        power = power_spectrum(frames)
        magnitude = np.sqrt(power)
        mel_power.append(power @ mel_filters())
        shapes.append(_shapes(frames, power, magnitude))
        pitch_classes.append(chroma(power).sum(axis=0))
        harmonic += float((power * harmonic_mask(magnitude)).sum())
        total += float(power.sum())
    decibels = mel_decibels(np.concatenate(mel_power))
    mfcc = cepstra(decibels, mfcc_count).T
    delta = ndimage.correlate1d(mfcc, np.arange(-4, 5) / 60, mode="nearest")  # the slope of a line through 9 frames
    series = {
        **{f"mfcc{n}": row for n, row in enumerate(mfcc)},
        **{f"delta{n}": row for n, row in enumerate(delta)},
        **dict(zip(_SHAPES, np.concatenate(shapes, axis=1), strict=True)),
    }
    duration_s = len(wave) / SAMPLE_RATE
    summary = {
        **{f"{name}_mean": values.mean() for name, values in series.items()},
        **{f"{name}_sd": values.std() for name, values in series.items()},
        **{
            f"chroma_{n}": total / len(decibels) for n, total in zip(_NOTES, np.sum(pitch_classes, axis=0), strict=True)
        },
        "harmonic_share": harmonic / total,
        "onsets_per_s": len(find_onsets(decibels)) / duration_s,
        **_pitch_summary(pitch_hz(wave)),
        **_pause_summary(np.diff(find_pauses(wave))[:, 0], duration_s),
    }
    return SpeechFeatures({name: float(value) for name, value in summary.items()}, mfcc)


def windows(series: np.ndarray, length: int, most: int) -> np.ndarray:
    """(windows, ..., length), spread over the whole last axis. A short series is padded by repeating it."""
    total = series.shape[-1]
    starts = np.linspace(0, max(0, total - length), min(most, -(-total // length))).astype(int)
    return np.stack([series[..., (start + np.arange(length)) % total] for start in starts])


def zero_crossing_rate(frames: np.ndarray) -> np.ndarray:
    negative = frames < 0
    return np.count_nonzero(negative[:, 1:] != negative[:, :-1], axis=1) / frames.shape[1]


def chroma(power: np.ndarray) -> np.ndarray:
    """(frames, 12) energy per pitch class, relative to each frame's strongest."""
    energy = power @ _chroma_filters()
    return energy / np.maximum(energy.max(axis=1, keepdims=True), 1e-20)


def harmonic_mask(magnitude: np.ndarray) -> np.ndarray:
    """The share of each (frame, bin) that is steady in time rather than flat across frequency."""
    steady, flat = _running_median(magnitude.T).T ** 2, _running_median(magnitude) ** 2
    return steady / np.maximum(steady + flat, 1e-30)


def find_onsets(decibels: np.ndarray) -> np.ndarray:
    """The frames at which the mel spectrum rises most steeply, at least 0.1 s apart."""
    rise = np.maximum(np.diff(decibels, axis=0, prepend=decibels[:1]), 0).mean(axis=1)
    is_peak = rise == ndimage.maximum_filter1d(rise, FRAME_RATE // 5 + 1)
    return np.flatnonzero(is_peak & (rise > ndimage.uniform_filter1d(rise, FRAME_RATE // 2) + 1.0))


def _running_median(rows: np.ndarray) -> np.ndarray:
    # SciPy's filter has a fast path for 1D input only, so the padded rows are laid end to end.
    half = MEDIAN_WIDTH // 2
    padded = np.pad(rows, ((0, 0), (half, half)), mode="symmetric")
    return ndimage.median_filter(padded.ravel(), MEDIAN_WIDTH).reshape(padded.shape)[:, half:-half]


def _shapes(frames: np.ndarray, power: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    cumulative = np.cumsum(magnitude, axis=1)
    total = np.maximum(cumulative[:, -1], 1e-20)
    centroid = magnitude @ FREQUENCIES_HZ / total
    bandwidth = np.sqrt(np.maximum(magnitude @ FREQUENCIES_HZ**2 / total - centroid**2, 0))
    rolloff = FREQUENCIES_HZ[(cumulative >= 0.85 * cumulative[:, -1:]).argmax(axis=1)]
    floored = np.maximum(power, 1e-10)
    flatness = np.exp(np.log(floored).mean(axis=1)) / floored.mean(axis=1)
    return np.array([zero_crossing_rate(frames), centroid, bandwidth, rolloff, flatness], dtype=np.float32)


def _pitch_summary(pitch: np.ndarray) -> dict[str, float]:
    semitones = 12 * np.log2(pitch / 100)
    voiced = semitones[np.isfinite(semitones)]
    steps = np.abs(np.diff(semitones))
    steps = steps[np.isfinite(steps)]
    percentiles = (10, 25, 50, 75, 90)
    levels = np.percentile(voiced, percentiles) if len(voiced) else np.full(len(percentiles), np.nan)
    return {
        **{f"pitch_p{n}_semitones": level for n, level in zip(percentiles, levels, strict=True)},
        "pitch_range_semitones": levels[-1] - levels[0],
        "pitch_step_semitones": float(np.median(steps)) if len(steps) else np.nan,
        "voiced_share": len(voiced) / len(pitch),
    }


def _pause_summary(lengths_s: np.ndarray, duration_s: float) -> dict[str, float]:
    return {
        "pause_share": lengths_s.sum() / duration_s,
        "pauses_per_s": len(lengths_s) / duration_s,
        "pause_mean_s": lengths_s.sum() / max(1, len(lengths_s)),
        "pause_longest_s": lengths_s.max(initial=0),
    }


@functools.cache
def _chroma_filters() -> np.ndarray:
    """(bins, 12). Each bin is shared among the notes that it spans, weighted towards the octaves around 880 Hz."""
    hertz = np.maximum(FREQUENCIES_HZ, 1.0)[:, None]
    notes_above_c = 12 * np.log2(hertz / 440) + 9
    distance = (notes_above_c - np.arange(12) + 6) % 12 - 6
    bin_width = np.maximum(12 * np.log2(1 + FREQUENCIES_HZ[1] / hertz), 1)
    weights = np.exp(-2 * (distance / bin_width) ** 2)
    weights *= np.exp(-0.5 * (np.log2(hertz / 880) / 2) ** 2) / np.linalg.norm(weights, axis=1, keepdims=True)
    return weights.astype(np.float32)
