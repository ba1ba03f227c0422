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
        cause = _explainable_cause(error)
        if cause is None:
            raise
        raise cause from None


def _explainable_cause(error: BaseException) -> BaseException | None:
    pending = [error]
    while pending:
        cause = pending.pop()
        if isinstance(cause, AlzrayError | OSError) and not isinstance(cause, RayTaskError | ConnectionError):
            return cause
        # Ray Core keeps a task's error in `cause`, and Ray Train its workers' in `worker_failures`.
        inner = [cause.__cause__, getattr(cause, "cause", None), *getattr(cause, "worker_failures", {}).values()]
        pending += [found for found in inner if found is not None]
    return None
