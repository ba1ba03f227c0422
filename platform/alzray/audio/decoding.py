"""A recording's samples, a block at a time. libsndfile reads plain WAV and FLAC fastest, and FFmpeg reads the rest."""

from __future__ import annotations

import itertools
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
    if _is_plain(path):
        try:
            with soundfile.SoundFile(path) as file:
                blocks = file.blocks(_BLOCK_SAMPLES, dtype="float32", always_2d=True)
                yield Sound(file.frames / file.samplerate, ((file.samplerate, block) for block in blocks))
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


def _is_plain(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(3) == b"ID3" or path.suffix.lower() == ".mp3":  # libsndfile would print about its faults
            return False
    try:
        found = soundfile.info(path)
    except soundfile.LibsndfileError:
        return False
    return found.format in _PLAIN_FORMATS and found.frames < _UNKNOWN_LENGTH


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
    """Joined files may differ in rate and channels."""
    import av

    for _, alike in itertools.groupby(frames, lambda own: (own.sample_rate, own.layout.name, own.format.name)):
        converter = av.AudioResampler("fltp", frame_size=_BLOCK_SAMPLES)
        for frame in itertools.chain(alike, [None]):
            if frame is not None:
                frame.pts = None  # the times of a joined file start again
            for block in converter.resample(frame):
                yield block.sample_rate, block.to_ndarray().T
