"""How long the rest of some work will take, by which it is kept in this process or handed to Ray."""

from __future__ import annotations

import time


class Pace:
    """Timed from the first result, since that one also waited for the imports."""

    def __init__(self, least_timed_s: float) -> None:
        """A shorter time can be thrown by one late import."""
        self._least_timed_s = least_timed_s
        self._first: tuple[float, float] | None = None

    def seconds_left(self, share_done: float) -> float:
        """Call it after each result. It gives 0 while it is too early to tell."""
        self._first = self._first or (time.perf_counter(), share_done)
        started, share_then = self._first
        seconds = time.perf_counter() - started
        if seconds < self._least_timed_s or share_done <= share_then:
            return 0
        return seconds * (1 - share_done) / (share_done - share_then)
