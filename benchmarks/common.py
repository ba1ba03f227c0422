"""What the benchmarks share. Import it first: it holds every library to one thread."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

for _name in ("OMP", "MKL", "OPENBLAS", "NUMBA", "ITK_GLOBAL_DEFAULT_NUMBER_OF"):
    os.environ[f"{_name}_THREADS" if _name.startswith("ITK") else f"{_name}_NUM_THREADS"] = "1"


def timed[T](work: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    """The result, and the least processor seconds of `repeats` runs."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return result, min(seconds)
