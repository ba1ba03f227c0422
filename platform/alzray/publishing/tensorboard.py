"""Trials and learning curves as TensorBoard events."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any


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
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event
        from tensorboardX.proto.summary_pb2 import Summary

        if points:
            (self._folder / run).mkdir(parents=True, exist_ok=True)
            writer: Any = EventsWriter(str(self._folder / run / "events"), f".{points[0][0]:06d}")
            for step, values in points:
                summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()])
                writer.write_event(Event(wall_time=time.time(), step=step, summary=summary))
            writer.close()
