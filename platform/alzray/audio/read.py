"""The one gate through which recordings enter, and the writer of WAV files."""

from __future__ import annotations

import io
import itertools
import operator
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from alzray.audio import SAMPLE_RATE
from alzray.audio.decoding import Block, open_sound
from alzray.basics.errors import BadFile, naming, require_file
from alzray.basics.files import atomic

MIN_DURATION_S = 0.5
MAX_DURATION_S = 3 * 3600
_LIMITS = f"the limits are {MIN_DURATION_S} s and {MAX_DURATION_S // 3600} hours"
_SILENCE = 1e-4  # three steps of 16-bit audio
_MIN_DECODED_SHARE = 0.9  # of the length that the header gives
_LONGEST_PADDING_S = 0.2  # a codec fills up its last frame
_OPPOSITE = -0.5  # two channels that correlate less than this were wired with opposite polarity
_CORRELATED_EVERY = 31  # samples
_INT16_MAX = 32767


def read_recording(path: str | Path, channel: int | None = None, *, keep_offset: bool = False) -> np.ndarray:
    """Reads a recording as mono at 16 kHz. It is decoded in blocks, so only the result is ever whole in memory.

    Args:
        path: A WAV, FLAC, MP3, Ogg, Opus, M4A, MP4, AAC, WebM or WMA file, with any sample rate.
        channel: The channel to read, counted from 1. By default all are averaged, and one that has the opposite
            polarity is turned round first.
        keep_offset: Whether to leave a constant offset in the samples, which is otherwise removed.

    Returns:
        A float32 array of samples, in which full scale is 1.

    Raises:
        BadFile: The file is missing, unreadable, cut off or silent, has NaN or infinite samples, lacks `channel`, or
            lasts under 0.5 s or over 3 hours.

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
    with naming(path):
        mixer = _Mixer(channel)
        wave = _decoded(path, mixer)
        if mixer.turn_opposite_channels():
            wave = _decoded(path, mixer)
    span = np.ptp(wave)
    if not np.isfinite(span):
        raise BadFile(f"{path}: the recording has NaN or infinite samples")
    if span < 2 * _SILENCE:
        raise BadFile(f"{path}: the recording is silent")
    if not keep_offset:
        wave -= wave.mean()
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


class _Mixer:
    """Makes one channel of several, and notes meanwhile how they vary together."""

    def __init__(self, channel: int | None) -> None:
        self._channel = channel
        self._products: dict[int, np.ndarray] = {}  # by the number of channels
        self._signs: dict[int, np.ndarray] = {}

    def mono(self, block: np.ndarray) -> np.ndarray:
        channels = block.shape[1]
        if self._channel is not None and not 1 <= self._channel <= channels:
            raise BadFile(f"it has no channel {self._channel}, but only {channels}. Change `channel`")
        if self._channel or channels == 1:
            return np.ascontiguousarray(block[:, (self._channel or 1) - 1])
        sampled = np.ascontiguousarray(block[::_CORRELATED_EVERY].T)
        sampled = sampled - sampled.mean(axis=1, keepdims=True)
        self._products[channels] = self._products.get(channels, 0) + sampled @ sampled.T
        return block @ (self._signs.get(channels, np.ones(channels, dtype=np.float32)) / channels)

    def turn_opposite_channels(self) -> bool:
        """Returns whether any channel was opposite to the loudest."""
        for channels, products in self._products.items():
            spreads = np.sqrt(products.diagonal())
            loudest = spreads.argmax()
            is_opposite = products[loudest] < _OPPOSITE * spreads[loudest] * spreads
            if is_opposite.any():
                self._signs[channels] = np.where(is_opposite, -1, 1).astype(np.float32)
        return bool(self._signs)


def _decoded(path: Path, mixer: _Mixer) -> np.ndarray:
    samples = bytearray()  # it grows in place
    with open_sound(path) as sound:
        if sound.stated_s is not None and sound.stated_s > MAX_DURATION_S:
            raise BadFile(f"the header gives a length of {sound.stated_s:.4g} s; {_LIMITS}")
        for piece in _resampled(sound.blocks, mixer):
            samples += piece.data
            if len(samples) > piece.itemsize * MAX_DURATION_S * SAMPLE_RATE:
                raise BadFile(f"the recording is too long; {_LIMITS}")
    wave = np.frombuffer(samples, np.float32)
    duration_s = len(wave) / SAMPLE_RATE
    if sound.stated_s and duration_s < _MIN_DECODED_SHARE * sound.stated_s and sound.stated_s >= MIN_DURATION_S:
        raise BadFile(f"the recording is cut off after {duration_s:.1f} of {sound.stated_s:.1f} s")
    if duration_s < MIN_DURATION_S:
        raise BadFile(f"the recording has a length of {duration_s:.4g} s; {_LIMITS}")
    if sound.stated_s and duration_s - sound.stated_s < _LONGEST_PADDING_S:
        return wave[: round(sound.stated_s * SAMPLE_RATE) + 1]
    return wave


def _resampled(blocks: Iterator[Block], mixer: _Mixer) -> Iterator[np.ndarray]:
    for rate, alike in itertools.groupby(blocks, operator.itemgetter(0)):
        pieces = (mixer.mono(block) for _, block in alike)
        if rate == SAMPLE_RATE:
            yield from pieces
            continue
        resampler = soxr.ResampleStream(rate, SAMPLE_RATE, num_channels=1)
        yield from map(resampler.resample_chunk, pieces)
        yield resampler.resample_chunk(np.empty(0, dtype=np.float32), last=True)
