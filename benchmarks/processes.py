"""Whole commands, with their wall time and memory."""

from __future__ import annotations

import os
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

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


@contextmanager
def server(arguments: list[str], address: str) -> Iterator[None]:
    """Runs a server for the length of the block, which starts once `address` answers."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    process = psutil.Popen(
        arguments, env=os.environ | {"PATH": path}, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    )
    try:
        while not answers(address):
            if process.poll() is not None:
                raise SystemExit("the server did not start")
            time.sleep(0.1)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            for own in [*process.children(recursive=True), process]:
                own.kill()


def answers(address: str) -> bool:
    with suppress(OSError):
        return urllib.request.urlopen(address).status == 200
    return False
