"""When the participant speaks, from a CHAT transcript or an ADReSSo segmentation file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.errors import BadFile, InputError, some
from alzray.basics.text import read_text
from alzray.tables.reading import read_table

MAX_TRANSCRIPT_BYTES = 20_000_000


def read_chat(path: Path) -> Any:
    import pylangacq

    text = read_text(path, MAX_TRANSCRIPT_BYTES)
    try:
        return pylangacq.CHAT.from_strs([text], strict=False, parallel=False)
    except ValueError as error:
        raise BadFile(f"{path}: not a CHAT transcript ({error})") from None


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
    return [(line.participant, *line.time_marks) for line in read_chat(path).utterances() if line.time_marks]


def _segmentation_marks(path: Path) -> list[tuple[str, float, float]]:
    table = read_table(path, ["speaker", "begin", "end"])
    return list(zip(table.text("speaker"), table.numbers("begin"), table.numbers("end"), strict=True))
