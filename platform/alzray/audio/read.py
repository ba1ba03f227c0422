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
_MIN_DECODED_SHARE = 0.9  # of the length that the header gives
_INT16_MAX = 32767


def read_recording(path: str | Path) -> np.ndarray:
    """Reads a recording as mono at 16 kHz. It is decoded in blocks, so only the result is ever whole in memory.

    Args:
        path: A WAV, FLAC, MP3 or OGG file, with any sample rate and any number of channels.

    Returns:
        A float32 array of samples, in which full scale is 1.

    Raises:
        BadFile: The file is missing, unreadable, cut off or silent, has NaN or infinite samples, or lasts under 0.5 s
            or over 3 hours.

    Example:
        >>> import alzray
        >>> wave = alzray.read_recording("interview.flac")
        >>> wave.ndim, wave.dtype
        (1, dtype('float32'))
    """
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
    if len(wave) < _MIN_DECODED_SHARE * duration_s * SAMPLE_RATE:
        raise BadFile(f"{path}: the recording is cut off after {len(wave) / SAMPLE_RATE:.1f} of {duration_s:.1f} s")
    span = np.ptp(wave)
    if not np.isfinite(span):
        raise BadFile(f"{path}: the recording has NaN or infinite samples")
    if span < 2 * _SILENCE:
        raise BadFile(f"{path}: the recording is silent")
    return wave


def write_wav(wave: np.ndarray, path: str | Path) -> None:
    """Writes a waveform as a 16-bit WAV file at 16 kHz.

    Args:
        wave: Mono samples at 16 kHz. Those beyond -1 and 1 are clipped.
        path: The file to write. A file that is already there is replaced.

    Example:
        >>> import alzray
        >>> import numpy as np
        >>> seconds = np.arange(16_000) / 16_000
        >>> alzray.write_wav(0.5 * np.sin(2 * np.pi * 440 * seconds), "tone.wav")
        >>> len(alzray.read_recording("tone.wav"))
        16000
    """
    samples = np.rint(np.clip(wave, -1, 1) * _INT16_MAX).astype(np.int16)
    encoded = io.BytesIO()  # given a path, soundfile waits for the disk after every file
    soundfile.write(encoded, samples, SAMPLE_RATE, format="WAV")
    with atomic(Path(path)) as draft:
        draft.write_bytes(encoded.getbuffer())


def _decode(source: soundfile.SoundFile) -> np.ndarray:
    resampler = None
    if source.samplerate != SAMPLE_RATE:
        resampler = soxr.ResampleStream(source.samplerate, SAMPLE_RATE, num_channels=1)
    capacity = source.frames * SAMPLE_RATE // source.samplerate + 2  # the resampler may round the length up
    wave = np.empty(capacity, dtype=np.float32)
    channel_weights = np.full(source.channels, 1 / source.channels, dtype=np.float32)
    filled = 0
    at_end = False
    while not at_end:
        block = source.read(_BLOCK_VALUES // source.channels, dtype="float32", always_2d=True)
        at_end = len(block) == 0
        mono = block @ channel_weights if source.channels > 1 else block[:, 0]
        if resampler is not None:
            mono = resampler.resample_chunk(mono, last=at_end)
        wave[filled : filled + len(mono)] = mono
        filled += len(mono)
    return wave[:filled]
