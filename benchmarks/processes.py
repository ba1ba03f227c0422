"""Whole commands, with their wall time and memory."""

from __future__ import annotations

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    driver_gb: float  # the peak of the command's own process
    total_gb: float  # the peak of all its processes together, with shared pages counted once


def alzray_command(*arguments: object, prefix: tuple[str, ...] = (), watch_memory: bool = False) -> Cost:
    started, driver, total = time.perf_counter(), 0, 0
    with psutil.Popen([*prefix, sys.executable, "-m", "alzray", *map(str, arguments)], stdout=subprocess.PIPE) as run:
        while watch_memory and run.poll() is None:
            with suppress(psutil.Error):
                sizes = [process.memory_full_info().pss for process in (run, *run.children(recursive=True))]
                driver, total = max(driver, sizes[0]), max(total, sum(sizes))
            time.sleep(1)
        run.communicate()
    if run.returncode:
        raise SystemExit(f"alzray {arguments[0]} failed")
    return Cost(time.perf_counter() - started, driver / 1e9, total / 1e9)
