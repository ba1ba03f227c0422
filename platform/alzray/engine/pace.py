"""How long the rest of some work will take, by which it is kept in this process or handed to Ray."""

from __future__ import annotations

import time

import numpy as np


class Pace:
    """The first result waits for imports, and often one later result does too. Neither is counted."""

    def __init__(self, least_timed_s: float) -> None:
        self._least_timed_s = least_timed_s
        self._results: list[tuple[float, float]] = []  # the time, and the share that was then done

    def seconds_left(self, share_done: float) -> float:
        """Call it after each result. It gives 0 while it is too early to tell."""
        self._results.append((time.perf_counter(), share_done))
        steps = np.diff(self._results, axis=0)
        if not len(steps):
            return 0
        seconds, share = np.delete(steps, steps[:, 0].argmax(), axis=0).sum(axis=0)
        if seconds < self._least_timed_s or share <= 0:
            return 0
        return float(seconds * (1 - share_done) / share)
