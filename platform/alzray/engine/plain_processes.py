"""A pool of ordinary processes on this machine, for work that is too short or too fine for Ray."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable

from joblib.externals.loky import ProcessPoolExecutor


def plain_processes(count: int, set_up: Callable[[], None]) -> ProcessPoolExecutor:
    """Each process calls `set_up` once, and does not outlive this one."""
    return ProcessPoolExecutor(count, initializer=_start, initargs=(set_up, os.getpid()))


def _start(set_up: Callable[[], None], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's, which then ends its pool
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    set_up()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end its pool, which would wait for work for ever."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
