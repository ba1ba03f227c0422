"""The features of a speech recording: one summary vector, and MFCC frames in windows."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from alzray.audio import SAMPLE_RATE
from alzray.audio.pauses import Loudness
from alzray.audio.pitch import HOP as PITCH_HOP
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
_A_HZ = 440
_CHROMA_CENTRE_HZ = 880
_CHROMA_SPREAD_OCTAVES = 2
_SLOPE_WEIGHTS = np.arange(-4, 5) / 60  # they give the slope of a least-squares line through 9 frames
_ROLLOFF_SHARE = 0.85
_ONSET_MARGIN_DB = 1.0  # how far an onset's rise must exceed the mean rise around it
_PITCH_REFERENCE_HZ = 100  # this pitch is 0 semitones
_PITCH_PERCENTILES = (10, 25, 50, 75, 90)


@dataclass(frozen=True)
class SpeechFeatures:
    summary: dict[str, float]  # NaN where undefined, such as the pitch of a whisper
    mfcc: np.ndarray  # (coefficients, frames)


@dataclass(frozen=True)
class _SpectralMeasures:
    mel_db: np.ndarray  # (frames, bands)
    shapes: np.ndarray  # one row for each of `_SHAPES`, with a value per frame
    mean_chroma: np.ndarray  # one value for each of `_NOTES`
    harmonic_share: float


def speech_features(
    wave: np.ndarray, mfcc_count: int = 20, *, background_db: float | None = None, as_version_1: bool = False
) -> SpeechFeatures:
    """Measures the spectrum, pitch and pauses of a recording of speech.

    Args:
        wave: Mono samples at 16 kHz, as `read_recording` returns them.
        mfcc_count: How many mel-frequency cepstral coefficients to keep. There are 40 in all.
        background_db: The level of the room, if `wave` was cut from a recording that shows it better. It is that of the
            summed squares of 30 ms of samples.
        as_version_1: Whether to measure as alzray 0.1 did, for the models that were trained on that. It took a hum
            in the pauses for a voice, and digital silence for the background.

    Returns:
        A record with two fields. `summary` maps each feature's name to one number for the whole recording, which is NaN
        if it is undefined, as the pitch of a whisper is. `mfcc` is an array of (mfcc_count, frames).

    Example:
        >>> import alzray
        >>> import numpy as np
        >>> tone = np.sin(2 * np.pi * 200 * np.arange(16_000) / 16_000)
        >>> features = alzray.speech_features(tone)
        >>> round(features.summary["pitch_p50_semitones"])  # above 100 Hz
        12
        >>> features.mfcc.shape
        (20, 101)
    """
    spectral = _measure_spectrum(wave)
    mfcc = cepstra(spectral.mel_db, mfcc_count).T
    duration_s = len(wave) / SAMPLE_RATE

    summary = _series_summary(mfcc, spectral.shapes)
    for note, strength in zip(_NOTES, spectral.mean_chroma, strict=True):
        summary[f"chroma_{note}"] = strength
    summary["harmonic_share"] = spectral.harmonic_share
    summary["onsets_per_s"] = len(find_onsets(spectral.mel_db)) / duration_s
    loudness = Loudness.of(wave, padding_is_background=as_version_1)
    if background_db is not None:
        loudness = replace(loudness, background_db=background_db)
    pitch = pitch_hz(wave)
    if not as_version_1:
        pitch[loudness.is_too_faint_for_a_voice(np.arange(len(pitch)) * PITCH_HOP)] = np.nan
    summary.update(_pitch_summary(pitch))
    summary.update(_pause_summary(loudness.pauses(), duration_s))
    return SpeechFeatures({name: float(value) for name, value in summary.items()}, mfcc)


def windows(series: np.ndarray, length: int, most: int) -> np.ndarray:
    """Cuts up to `most` windows, spread evenly over the last axis, as (windows, ..., length).

    A series that is shorter than one window is repeated to fill it.
    """
    total = series.shape[-1]
    count = min(most, math.ceil(total / length))
    last_start = max(0, total - length)
    starts = np.linspace(0, last_start, count).astype(int)
    return np.stack([series[..., (start + np.arange(length)) % total] for start in starts])


def zero_crossing_rate(frames: np.ndarray) -> np.ndarray:
    negative = frames < 0
    return np.count_nonzero(negative[:, 1:] != negative[:, :-1], axis=1) / frames.shape[1]


def chroma(power: np.ndarray) -> np.ndarray:
    """Gives the energy of each pitch class, as (frames, 12), relative to the strongest class in its frame."""
    energy = power @ _chroma_filters()
    return energy / np.maximum(energy.max(axis=1, keepdims=True), 1e-20)


def harmonic_mask(magnitude: np.ndarray) -> np.ndarray:
    """The share of each (frame, bin) that is steady in time rather than flat across frequency."""
    steady = _running_median(magnitude.T).T ** 2
    flat = _running_median(magnitude) ** 2
    return steady / np.maximum(steady + flat, 1e-30)


def find_onsets(decibels: np.ndarray) -> np.ndarray:
    """The frames at which the mel spectrum rises most steeply, at least 0.1 s apart."""
    change = np.diff(decibels, axis=0, prepend=decibels[:1])
    rise = np.maximum(change, 0).mean(axis=1)
    highest_nearby = ndimage.maximum_filter1d(rise, FRAME_RATE // 5 + 1)  # 0.1 s on either side
    mean_nearby = ndimage.uniform_filter1d(rise, FRAME_RATE // 2)  # over 0.5 s
    return np.flatnonzero((rise == highest_nearby) & (rise > mean_nearby + _ONSET_MARGIN_DB))


def _measure_spectrum(wave: np.ndarray) -> _SpectralMeasures:
    """Takes every spectral measure in one pass, so that the whole spectrogram is never in memory."""
    mel_power = []
    shapes = []
    chroma_sums = []
    harmonic_energy = 0.0
    total_energy = 1e-20  # not 0, because it is divided by
    for frames in frame_chunks(wave):
        power = power_spectrum(frames)
        magnitude = np.sqrt(power)
        mel_power.append(power @ mel_filters())
        shapes.append(_shapes(frames, power, magnitude))
        chroma_sums.append(chroma(power).sum(axis=0))
        harmonic_energy += float((power * harmonic_mask(magnitude)).sum())
        total_energy += float(power.sum())
    mel_db = mel_decibels(np.concatenate(mel_power))
    return _SpectralMeasures(
        mel_db=mel_db,
        shapes=np.concatenate(shapes, axis=1),
        mean_chroma=np.sum(chroma_sums, axis=0) / len(mel_db),
        harmonic_share=harmonic_energy / total_energy,
    )


def _running_median(rows: np.ndarray) -> np.ndarray:
    # SciPy's filter has a fast path for 1D input only, so the padded rows are laid end to end.
    half = MEDIAN_WIDTH // 2
    padded = np.pad(rows, ((0, 0), (half, half)), mode="symmetric")
    medians = ndimage.median_filter(padded.ravel(), MEDIAN_WIDTH)
    return medians.reshape(padded.shape)[:, half:-half]


def _shapes(frames: np.ndarray, power: np.ndarray, magnitude: np.ndarray) -> np.ndarray:
    """Measures each of `_SHAPES` in each frame, as (shapes, frames)."""
    cumulative = np.cumsum(magnitude, axis=1)
    total = np.maximum(cumulative[:, -1], 1e-20)
    centroid = magnitude @ FREQUENCIES_HZ / total
    mean_square_hz = magnitude @ FREQUENCIES_HZ**2 / total
    bandwidth = np.sqrt(np.maximum(mean_square_hz - centroid**2, 0))
    past_rolloff = cumulative >= _ROLLOFF_SHARE * cumulative[:, -1:]
    rolloff = FREQUENCIES_HZ[past_rolloff.argmax(axis=1)]
    floored = np.maximum(power, 1e-10)
    flatness = np.exp(np.log(floored).mean(axis=1)) / floored.mean(axis=1)
    return np.array([zero_crossing_rate(frames), centroid, bandwidth, rolloff, flatness], dtype=np.float32)


def _series_summary(mfcc: np.ndarray, shapes: np.ndarray) -> dict[str, float]:
    """Gives the mean and the standard deviation of each measure that has a value per frame."""
    deltas = ndimage.correlate1d(mfcc, _SLOPE_WEIGHTS, mode="nearest")
    series = {f"mfcc{number}": row for number, row in enumerate(mfcc)}
    series.update({f"delta{number}": row for number, row in enumerate(deltas)})
    series.update(zip(_SHAPES, shapes, strict=True))
    means = {f"{name}_mean": values.mean() for name, values in series.items()}
    deviations = {f"{name}_sd": values.std() for name, values in series.items()}
    return means | deviations


def _pitch_summary(pitch: np.ndarray) -> dict[str, float]:
    semitones = 12 * np.log2(pitch / _PITCH_REFERENCE_HZ)
    voiced = semitones[np.isfinite(semitones)]
    steps = np.abs(np.diff(semitones))
    steps = steps[np.isfinite(steps)]
    levels = np.percentile(voiced, _PITCH_PERCENTILES) if len(voiced) else np.full(len(_PITCH_PERCENTILES), np.nan)

    summary = {}
    for percentile, level in zip(_PITCH_PERCENTILES, levels, strict=True):
        summary[f"pitch_p{percentile}_semitones"] = level
    summary["pitch_range_semitones"] = levels[-1] - levels[0]
    summary["pitch_step_semitones"] = float(np.median(steps)) if len(steps) else np.nan
    summary["voiced_share"] = len(voiced) / len(pitch)
    return summary


def _pause_summary(pauses_s: np.ndarray, duration_s: float) -> dict[str, float]:
    lengths_s = pauses_s[:, 1] - pauses_s[:, 0]
    return {
        "pause_share": lengths_s.sum() / duration_s,
        "pauses_per_s": len(lengths_s) / duration_s,
        "pause_mean_s": lengths_s.sum() / max(1, len(lengths_s)),
        "pause_longest_s": lengths_s.max(initial=0),
    }


@functools.cache
def _chroma_filters() -> np.ndarray:
    """Builds (bins, 12) weights that share each bin among the notes it spans. The middle octaves count most."""
    hertz = np.maximum(FREQUENCIES_HZ, 1.0)[:, None]
    semitones_above_c = 12 * np.log2(hertz / _A_HZ) + _NOTES.index("A")
    semitones_to_note = (semitones_above_c - np.arange(12) + 6) % 12 - 6  # in the nearest octave, so from -6 to 6
    bin_width_hz = FREQUENCIES_HZ[1]
    bin_width_semitones = np.maximum(12 * np.log2(1 + bin_width_hz / hertz), 1)
    weights = np.exp(-2 * (semitones_to_note / bin_width_semitones) ** 2)

    octaves_from_centre = np.log2(hertz / _CHROMA_CENTRE_HZ)
    emphasis = np.exp(-0.5 * (octaves_from_centre / _CHROMA_SPREAD_OCTAVES) ** 2)
    weights *= emphasis / np.linalg.norm(weights, axis=1, keepdims=True)
    return weights.astype(np.float32)
