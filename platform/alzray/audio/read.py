"""The one gate through which recordings enter, and the writer of WAV files."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
import soundfile
import soxr

from alzray.audio import SAMPLE_RATE
from alzray.basics.errors import BadFile, require_file
from alzray.basics.files import atomic

MIN_DURATION_S = 0.5
MAX_DURATION_S = 3 * 3600
_BLOCK_VALUES = 2**19
_SILENCE = 1e-4  # three steps of 16-bit audio


def read_recording(path: str | Path) -> np.ndarray:
    """WAV, FLAC, MP3 or OGG as mono at 16 kHz. Only that result is ever whole in memory."""
    path = Path(path)
    require_file(path)
    if path.stat().st_size == 0:
        raise BadFile(f"{path}: the file is empty")
    try:
        with soundfile.SoundFile(path) as source:
            duration_s = source.frames / source.samplerate
            if not MIN_DURATION_S <= duration_s <= MAX_DURATION_S:
                raise BadFile(
                    f"{path}: the header gives a length of {duration_s:.4g} s; the limits are {MIN_DURATION_S} s "
                    f"and {MAX_DURATION_S // 3600} hours"
                )
            wave = _decode(source)
    except soundfile.LibsndfileError as error:
        raise BadFile(f"{path}: not a readable WAV, FLAC, MP3 or OGG recording ({error.error_string})") from None
    if len(wave) < 0.9 * duration_s * SAMPLE_RATE:
        raise BadFile(f"{path}: the recording is cut off after {len(wave) / SAMPLE_RATE:.1f} of {duration_s:.1f} s")
    span = np.ptp(wave)
    if not np.isfinite(span):
        raise BadFile(f"{path}: the recording has NaN or infinite samples")
    if span < 2 * _SILENCE:
        raise BadFile(f"{path}: the recording is silent")
    return wave


def write_wav(wave: np.ndarray, path: str | Path) -> None:
    # Given a path, soundfile waits for the disk after every file.
    soundfile.write(encoded := io.BytesIO(), np.rint(wave * 32767).astype(np.int16), SAMPLE_RATE, format="WAV")
    with atomic(Path(path)) as draft:
        draft.write_bytes(encoded.getbuffer())


def _decode(source: soundfile.SoundFile) -> np.ndarray:
    resampler = soxr.ResampleStream(source.samplerate, SAMPLE_RATE, 1) if source.samplerate != SAMPLE_RATE else None
    wave = np.empty(source.frames * SAMPLE_RATE // source.samplerate + 2, dtype=np.float32)
    mix = np.full(source.channels, 1 / source.channels, dtype=np.float32)
    filled, last = 0, False
    while not last:
        block = source.read(_BLOCK_VALUES // source.channels, dtype="float32", always_2d=True)
        last = len(block) == 0
        mono = block @ mix if source.channels > 1 else block[:, 0]
        piece = resampler.resample_chunk(mono, last=last) if resampler else mono
        wave[filled : filled + len(piece)] = piece
        filled += len(piece)
    return wave[:filled]
