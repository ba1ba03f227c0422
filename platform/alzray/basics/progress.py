"""Messages and progress bars, on standard error. Without a terminal, as in a job's log, bars become lines."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from alzray.store.addresses import as_given

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_LINE_EVERY_S = 10


def say(message: str) -> None:
    console.print(as_given(message))


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the amount done so far."""
    if console.is_terminal:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=console, refresh_per_second=2) as bars:
            task = bars.add_task(escape(title), total=total)
            yield lambda done: bars.update(task, completed=done)
        return
    started = said = time.monotonic()

    def report(done: float) -> None:
        nonlocal said
        if time.monotonic() - said >= _LINE_EVERY_S and done < total:
            said = time.monotonic()
            say(f"{title}: {int(done)}/{total} after {said - started:.0f} s")

    say(f"{title}: 0/{total}")
    yield report
    say(f"{title}: done in {time.monotonic() - started:.0f} s")
