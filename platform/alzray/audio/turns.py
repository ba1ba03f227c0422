"""When the participant speaks, from a CHAT transcript or an ADReSSo segmentation file."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from alzray.basics.errors import BadFile, InputError, some
from alzray.basics.text import read_text
from alzray.tables.reading import read_table
from alzray.text.chat import parse_chat
from alzray.text.transcript import MAX_TRANSCRIPT_BYTES


def read_turns(path: Path, speaker: str = "PAR") -> np.ndarray:
    """Reads the starts and ends of `speaker`'s turns in seconds, as (turns, 2), in order and without overlap."""
    try:
        marks = _chat_marks(path) if path.suffix.lower() == ".cha" else _segmentation_marks(path)
    except InputError as error:
        raise BadFile(*error.problems) from None
    if not marks:
        raise BadFile(f"{path}: the transcript has no time marks; leave its cell empty to use the whole recording")
    turns_ms = []
    for who, start, end in marks:
        if who.upper() == speaker.upper() and 0 <= start < end:
            turns_ms.append((start, end))
    if not turns_ms:
        found = some(sorted({who for who, _, _ in marks}))
        raise BadFile(f"{path}: {speaker} has no timed turn. The speakers are {found}; set the input's `speaker`")
    return np.array(_merge_overlaps(turns_ms)) / 1000


def turns_in_recording(transcript: Path, speaker: str, recording: Path, duration_s: float) -> np.ndarray:
    turns = read_turns(transcript, speaker)
    if turns[-1, 0] > duration_s:
        raise BadFile(
            f"{transcript}: a turn starts at {turns[-1, 0]:.1f} s, but {recording.name} lasts {duration_s:.1f} s. "
            "Do they belong together?"
        )
    return turns


def _merge_overlaps(turns: list[tuple[float, float]]) -> list[tuple[float, float]]:
    first, *others = sorted(turns)
    merged = [first]
    for start, end in others:
        last_start, last_end = merged[-1]
        if start <= last_end:
            merged[-1] = (last_start, max(last_end, end))
        else:
            merged.append((start, end))
    return merged


def _chat_marks(path: Path) -> list[tuple[str, float, float]]:
    text = read_text(path, MAX_TRANSCRIPT_BYTES)
    try:
        lines = parse_chat(text).utterances()
    except BadFile as error:
        raise BadFile(f"{path}: {error}") from None
    return [(line.participant, *line.time_marks) for line in lines if line.time_marks]


def _segmentation_marks(path: Path) -> list[tuple[str, float, float]]:
    table = read_table(path, ["speaker", "begin", "end"])
    return list(zip(table.text("speaker"), table.numbers("begin"), table.numbers("end"), strict=True))
