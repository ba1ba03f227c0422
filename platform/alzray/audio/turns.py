"""When the participant speaks, from a CHAT transcript or an ADReSSo segmentation file."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from alzray.basics.errors import BadFile, InputError, naming, some
from alzray.basics.text import read_text
from alzray.tables.reading import read_table
from alzray.text.chat import parse_chat, time_marks_ms
from alzray.text.transcript import MAX_TRANSCRIPT_BYTES

Spans = list[tuple[float, float]]  # starts and ends in ms


def read_turns(path: Path, speaker: str = "PAR") -> np.ndarray:
    """When `speaker` and nobody else speaks, as (turns, 2) starts and ends in seconds, in order and without overlap."""
    try:
        turns = _chat_turns(path) if path.suffix.lower() == ".cha" else _segmentation_turns(path)
    except InputError as error:
        raise BadFile(*error.problems) from None
    whole = "leave its cell empty to use the whole recording"
    if not any(spans for _, spans in turns):
        raise BadFile(f"{path}: the transcript has no time marks; {whole}")
    turns = [(who, [(start, end) for start, end in spans if 0 <= start < end < np.inf]) for who, spans in turns]
    own = [spans for who, spans in turns if who.upper() == speaker.upper()]
    if not any(own):
        found = some(sorted({who for who, spans in turns if spans}))
        raise BadFile(f"{path}: {speaker} has no timed turn. The speakers are {found}; set the input's `speaker`")
    if 2 * own.count([]) > len(own):
        raise BadFile(f"{path}: {own.count([])} of {speaker}'s {len(own)} turns have no time marks; {whole}")
    others = [span for who, spans in turns if who.upper() != speaker.upper() for span in spans]
    alone = _only_in([span for spans in own for span in spans], others)
    if not len(alone):
        raise BadFile(f"{path}: someone else speaks during all of {speaker}'s turns; {whole}")
    return alone / 1000


def turns_in_recording(transcript: Path, speaker: str, recording: Path, duration_s: float) -> np.ndarray:
    turns = read_turns(transcript, speaker)
    if turns[-1, 0] > duration_s:
        raise BadFile(
            f"{transcript}: a turn starts at {turns[-1, 0]:.1f} s, but {recording.name} lasts {duration_s:.1f} s. "
            "Do they belong together?"
        )
    return turns


def _only_in(own: Spans, others: Spans) -> np.ndarray:
    edges = np.unique([*own, *others])

    def covered(spans: Spans) -> np.ndarray:
        """For the stretch that starts at each edge."""
        starts, ends = np.sort(np.reshape(spans, (-1, 2)), axis=0).T
        return np.searchsorted(starts, edges, side="right") > np.searchsorted(ends, edges, side="right")

    changes = np.diff(covered(own) & ~covered(others), prepend=False)
    return edges[changes].reshape(-1, 2)


def _chat_turns(path: Path) -> list[tuple[str, Spans]]:
    text = read_text(path, MAX_TRANSCRIPT_BYTES)
    with naming(path):
        lines = [line for line in parse_chat(text).utterances() if line.participant]
    return [(line.participant, list(time_marks_ms(line.tiers[line.participant]))) for line in lines]


def _segmentation_turns(path: Path) -> list[tuple[str, Spans]]:
    table = read_table(path, ["speaker", "begin", "end"])
    rows = zip(table.text("speaker"), table.numbers("begin"), table.numbers("end"), strict=True)
    return [(who, [(start, end)]) for who, start, end in rows]
