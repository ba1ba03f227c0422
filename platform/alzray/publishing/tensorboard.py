"""Trials and learning curves as TensorBoard events."""

from __future__ import annotations

import time
from contextlib import closing
from pathlib import Path


class Board:
    """Starts empty, since a resumed study sends everything again from its records."""

    def __init__(self, folder: Path) -> None:
        for events in folder.glob("*/events.out.tfevents.*.[0-9][0-9][0-9][0-9][0-9][0-9]"):
            events.unlink()
        self._folder = folder
        self._epochs: dict[str, int] = {}

    def trial(self, model: str, fold: str, number: int, scores: dict[str, float]) -> None:
        self._append(f"{model} fold {fold} search", [(number, scores)])

    def curve(self, title: str, curve: list[dict[str, float]]) -> None:
        start = self._epochs.get(title, 0)
        self._append(title, list(enumerate(curve[start:], start + 1)))
        self._epochs[title] = max(start, len(curve))

    def _append(self, run: str, points: list[tuple[int, dict[str, float]]]) -> None:
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.proto.summary_pb2 import Summary
        from tensorboardX.record_writer import RecordWriter  # its `EventsWriter` leaves the file open on a full disk

        if not points:
            return
        now = time.time()
        events = [Event(wall_time=now, file_version="brain.Event:2")]
        for step, values in points:
            summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()])
            events.append(Event(wall_time=now, step=step, summary=summary))
        file = self._folder / run / f"events.out.tfevents.{int(now)}.alzray.{points[0][0]:06d}"
        file.parent.mkdir(parents=True, exist_ok=True)
        with closing(RecordWriter(str(file))) as writer:
            for event in events:
                writer.write(event.SerializeToString())
