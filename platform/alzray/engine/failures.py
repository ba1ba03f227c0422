"""Errors from workers, as they were raised."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ray.exceptions import RayTaskError

from alzray.basics.errors import AlzrayError


@contextmanager
def unwrapped() -> Iterator[None]:
    """Ray wraps a worker's error in its own. One that we can explain should reach the user plainly."""
    try:
        yield
    except Exception as error:
        pending: list[BaseException | None] = [error]
        while pending:
            if (cause := pending.pop()) is None:
                continue
            if isinstance(cause, AlzrayError | OSError) and not isinstance(cause, RayTaskError | ConnectionError):
                raise cause from None
            pending += [cause.__cause__, getattr(cause, "cause", None), *getattr(cause, "worker_failures", {}).values()]
        raise
