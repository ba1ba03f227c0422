"""How long the rest of some work will take, by which it is kept in this process or handed to Ray."""

from __future__ import annotations

import sys
import time


class Pace:
    """Imports are paid for once, so a step in which any thread of this process imported a module is not counted.

    Nor are the first step and the longest, which may have waited for another process's imports.
    """

    def __init__(self, least_timed_s: float) -> None:
        self._least_timed_s = least_timed_s
        self._last: tuple[float, float] | None = None  # the time, and the share that was then done
        self._modules = 0  # how many were imported at that time
        self._seconds = self._share = 0.0  # over all steps from one result to the next
        self._longest_s = self._share_of_longest = 0.0

    def seconds_left(self, share_done: float) -> float:
        """Call it after each result. It gives 0 while it is too early to tell."""
        now = time.perf_counter()
        if self._last and len(sys.modules) == self._modules:
            then, share_then = self._last
            self._add_step(now - then, share_done - share_then)
        self._last = now, share_done
        self._modules = len(sys.modules)
        seconds, share = self._seconds - self._longest_s, self._share - self._share_of_longest
        if seconds < self._least_timed_s or share <= 0:
            return 0
        return seconds * (1 - share_done) / share

    def _add_step(self, seconds: float, share: float) -> None:
        self._seconds += seconds
        self._share += share
        if seconds > self._longest_s:
            self._longest_s, self._share_of_longest = seconds, share
