"""A recording's samples, a block at a time. libsndfile reads plain WAV and FLAC fastest, and FFmpeg reads the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from alzray.basics.errors import BadFile

_BLOCK_SAMPLES = 2**17
_PLAIN_FORMATS = {"WAV", "WAVEX", "RF64", "W64", "AIFF", "FLAC", "NIST", "AU"}
_UNKNOWN_LENGTH = 2**62  # libsndfile gives more than this for a file that was written to a pipe
_SHORTENED = re.compile(r"^\s*(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)  # in libsndfile's log
_LEAST_PLACEHOLDER_BYTES = 0x7F00_0000  # what recorders state while they do not know the length
# FFmpeg also knows playlists, through which a file could make it open other files or addresses.
_CONTAINERS = "aac,aiff,amr,asf,caf,flac,matroska,mov,mp3,ogg,wav"
_MOST_LOST_PACKETS = 0.02  # as a share; a tag between two joined files looks like a damaged packet

Block = tuple[int, np.ndarray]  # the sample rate, and (samples, channels) in float32


@dataclass(frozen=True)
class Sound:
    stated_s: float | None  # its length, if the file says so and FFmpeg does not merely guess
    blocks: Iterator[Block]


@contextmanager
def open_sound(path: Path) -> Iterator[Sound]:
    plain = _opened_if_plain(path)
    if plain is not None:
        try:
            with plain:
                yield Sound(_plain_seconds(plain), _plain_blocks(plain))
        except soundfile.LibsndfileError as error:
            raise BadFile(f"not a readable recording ({error.error_string})") from None
        return

    import av

    only_this_file = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    try:
        with path.open("rb") as raw, av.open(raw, container_options=only_this_file) as file:
            if not file.streams.audio:
                raise BadFile("the file has no sound track")
            yield Sound(_stated_seconds(file), _blocks(_frames(file)))
    except av.FFmpegError as error:
        raise BadFile(f"not a readable recording ({error.strerror})") from None


def _opened_if_plain(path: Path) -> soundfile.SoundFile | None:
    if path.suffix.lower() == ".mp3":  # libsndfile would print about its faults
        return None
    try:
        file = soundfile.SoundFile(path)
    except soundfile.LibsndfileError:
        return None
    if file.format in _PLAIN_FORMATS and file.frames < _UNKNOWN_LENGTH:
        return file
    file.close()
    return None


def _plain_seconds(file: soundfile.SoundFile) -> float:
    """By its header. libsndfile shortens `frames` to what a cut-off file still holds."""
    seconds = float(file.frames / file.samplerate)
    shortened = _SHORTENED.search(file.extra_info)
    if not shortened:
        return seconds
    stated_bytes, held_bytes = map(int, shortened.groups())
    if stated_bytes >= _LEAST_PLACEHOLDER_BYTES or not held_bytes:
        return seconds
    return seconds * max(stated_bytes / held_bytes, 1)


def _plain_blocks(file: soundfile.SoundFile) -> Iterator[Block]:
    while len(block := file.read(_BLOCK_SAMPLES, dtype="float32", always_2d=True)):
        yield file.samplerate, block


def _stated_seconds(file: Any) -> float | None:
    track = file.streams.audio[0]
    has_length_header = bool(track.start_time)  # an MP3's also gives the encoder's delay
    is_guessed = file.format.name in ("aac", "amr") or (file.format.name == "mp3" and not has_length_header)
    if is_guessed or not track.duration:
        return None
    return float(track.duration * track.time_base)


def _frames(file: Any) -> Iterator[Any]:
    import av

    packets = lost = 0
    for packet in file.demux(file.streams.audio[0]):
        packets += 1
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            lost += 1
    if lost > max(2, _MOST_LOST_PACKETS * packets):
        raise BadFile(f"the recording is damaged: {lost} of its {packets} packets cannot be decoded")


def _blocks(frames: Iterator[Any]) -> Iterator[Block]:
    import av

    for gathered in _gathered(frames):
        for block in av.AudioResampler("fltp").resample(gathered):
            yield block.sample_rate, block.to_ndarray().T


def _gathered(frames: Iterator[Any]) -> Iterator[Any]:
    """Joins short frames into long ones, since converting each by itself is slow."""
    import av

    waiting = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # the times of a joined file start again
        try:
            waiting.write(frame)
        except ValueError:  # the next of several joined files has another rate, or other channels or samples
            if waiting.samples:
                yield waiting.read()
            waiting = av.AudioFifo()
            waiting.write(frame)
        if waiting.samples >= _BLOCK_SAMPLES:
            yield waiting.read()
    if waiting.samples:
        yield waiting.read()
