"""When the participant speaks, from a CHAT transcript or an ADReSSo segmentation file."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alzray.basics.errors import BadFile, InputError, naming, some
from alzray.basics.text import read_text
from alzray.tables.reading import read_table
from alzray.text.chat import parse_chat, time_marks_ms
from alzray.text.transcript import MAX_TRANSCRIPT_BYTES

Spans = list[tuple[float, float]]  # starts and ends in ms
_LEAST_SHARE_OF_RECORDING = 0.002  # times in seconds reach 0.001 at most


@dataclass(frozen=True)
class Turns:
    own_s: np.ndarray  # (turns, 2) starts and ends of the times when the participant alone speaks, in order
    interruptions_s: np.ndarray  # when someone else starts to speak, in order

    def number_at(self, seconds: float) -> int:
        """It is the same for two moments if only the participant's own silence lies between them."""
        nearest = np.abs(np.clip(seconds, *self.own_s.T) - seconds).argmin()
        return int(self._numbers[nearest])

    def own_gaps_s(self) -> np.ndarray:
        """The starts and ends of the gaps between two turns, as (gaps, 2), if nobody else is marked in them."""
        return np.column_stack([self.own_s[:-1, 1], self.own_s[1:, 0]])[np.diff(self._numbers) == 0]

    @functools.cached_property
    def _numbers(self) -> np.ndarray:
        """For each turn, how often someone else has spoken before it."""
        return np.asarray(np.searchsorted(self.interruptions_s, self.own_s.mean(axis=1)))


def read_turns(path: Path, speaker: str = "PAR") -> Turns:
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
    return Turns(alone / 1000, np.sort(_interruptions(turns, speaker)) / 1000)


def turns_in_recording(transcript: Path, speaker: str, recording: Path, duration_s: float) -> Turns:
    turns = read_turns(transcript, speaker)
    last_start_s, last_end_s = turns.own_s[-1]
    if last_start_s > duration_s:
        raise BadFile(
            f"{transcript}: a turn starts at {last_start_s:.1f} s, but {recording.name} lasts {duration_s:.1f} s. "
            "Do they belong together?"
        )
    if last_end_s < _LEAST_SHARE_OF_RECORDING * duration_s:
        raise BadFile(
            f"{transcript}: its turns end after {last_end_s:.2g} s, but {recording.name} lasts {duration_s:.1f} s. "
            "Give the times in milliseconds"
        )
    return turns


def _interruptions(turns: list[tuple[str, Spans]], speaker: str) -> list[float]:
    """A turn without time marks starts where the last one that has any ends."""
    starts = []
    last_end = 0.0
    for who, spans in turns:
        if who.upper() != speaker.upper():
            starts += [start for start, _ in spans] or [last_end]
        if spans:
            last_end = spans[-1][1]
    return starts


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
