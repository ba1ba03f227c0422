"""Messages and progress bars, on standard error. Without a terminal, as in a job's log, bars become lines."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

VERBOSE = "ALZRAY_VERBOSE"
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_LINE_EVERY_S = 10


def is_verbose() -> bool:
    """Whether Ray, its workers and MLflow may log too."""
    return os.environ.get(VERBOSE, "").lower() not in ("", "0", "false")


def say(message: str) -> None:
    console.print(message)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the amount done so far."""
    shown_as = _bar if console.is_terminal and not is_verbose() else _lines
    with shown_as(title, total) as report:
        yield report


@contextmanager
def _bar(title: str, total: int) -> Iterator[Callable[[float], None]]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, refresh_per_second=2) as bars:
        task = bars.add_task(escape(title), total=total)
        yield lambda done: bars.update(task, completed=done)


@contextmanager
def _lines(title: str, total: int) -> Iterator[Callable[[float], None]]:
    started = last_line = time.monotonic()

    def report(done: float) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _LINE_EVERY_S and done < total:
            last_line = time.monotonic()
            say(f"{title}: {int(done)}/{total} after {last_line - started:.0f} s")

    say(f"{title}: 0/{total}")
    yield report
    say(f"{title}: done in {time.monotonic() - started:.0f} s")
