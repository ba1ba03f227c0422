"""When the participant speaks, from a CHAT transcript or an ADReSSo segmentation file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.errors import BadFile, InputError, some
from alzray.basics.text import read_text
from alzray.tables.files import read_table

MAX_TRANSCRIPT_BYTES = 20_000_000


def read_chat(path: Path) -> Any:
    import pylangacq

    text = read_text(path, MAX_TRANSCRIPT_BYTES)
    try:
        return pylangacq.CHAT.from_strs([text], strict=False, parallel=False)
    except ValueError as error:
        raise BadFile(f"{path}: not a CHAT transcript ({error})") from None


def read_turns(path: Path, speaker: str = "PAR") -> np.ndarray:
    """Start and end, in seconds, of `speaker`'s turns: (turns, 2), in order and without overlap."""
    try:
        marked = _chat_marks(path) if path.suffix.lower() == ".cha" else _segmentation_marks(path)
    except InputError as error:
        raise BadFile(*error.problems) from None
    if not marked:
        raise BadFile(f"{path}: the transcript has no time marks; leave its cell empty to use the whole recording")
    turns = sorted((start, end) for who, start, end in marked if who.upper() == speaker.upper() and end > start >= 0)
    if not turns:
        found = some(sorted({who for who, _, _ in marked}))
        raise BadFile(f"{path}: {speaker} has no timed turn. The speakers are {found}; set the input's `speaker`")
    merged = [list(turns[0])]
    for start, end in turns[1:]:
        if start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return np.array(merged) / 1000


def _chat_marks(path: Path) -> list[tuple[str, float, float]]:
    return [(line.participant, *line.time_marks) for line in read_chat(path).utterances() if line.time_marks]


def _segmentation_marks(path: Path) -> list[tuple[str, float, float]]:
    table = read_table(path, ["speaker", "begin", "end"])
    return list(zip(table.text("speaker"), table.numbers("begin"), table.numbers("end"), strict=True))
