"""The exception types that users see."""

from __future__ import annotations

import difflib
import errno
import importlib
import importlib.util
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_STORAGE_FAILURES = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOSPC, errno.ENOMEM, errno.EMFILE)


class AlzrayError(Exception):
    """A failure that alzray can explain. The command exits with status 1."""


class InputError(AlzrayError):
    """The user's input is at fault. The command exits with status 2."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return f"{len(self.problems)} problems:" + "".join(f"\n  - {problem}" for problem in self.problems)


class BadFile(InputError):
    """One scan, picture or recording is unusable. A study excludes it and goes on."""


class PassingError(InputError):
    """Its cause can be mended without a change to the study, so no record of a failed trial may keep it."""


def raise_if_of_the_storage(error: Exception) -> None:
    """A file must not be excluded because its disk or network failed for a moment."""
    if isinstance(error, OSError) and error.errno in _STORAGE_FAILURES:
        raise error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name in front of a `BadFile` raised by array code, which does not know it."""
    try:
        yield
    except BadFile as error:
        raise BadFile(f"{path}: {error}") from None


def require_file(path: Path) -> None:
    if not path.is_file():
        raise BadFile(f"{path}: there is no such file")


def did_you_mean(given: object, allowed: Iterable[object]) -> str:
    """The end of a message about a wrong name: the nearest right one, or else all of them."""
    names = {str(name).casefold(): str(name) for name in allowed}
    close = difflib.get_close_matches(str(given).casefold(), names, n=1)
    if close:
        return f"Did you mean '{names[close[0]]}'?"
    return f"Choose from: {some(names.values(), 30)}." if names else "None is defined."


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few of `items` for a message, with a count of the rest."""
    listed = [str(item) for item in items]
    rest = f" and {len(listed) - limit} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def counted(count: int, noun: str) -> str:
    """Such as "1 subject" or "2 subjects"."""
    return f"{count} {noun}" if count == 1 else f"{count:,} {noun}s"


def require_extra(module: str, extra: str, purpose: str) -> Any:
    """Imports an optional dependency, or says how to install it."""
    if importlib.util.find_spec(module) is None:
        raise InputError(f'{purpose} needs the `{extra}` extra. In alzray\'s folder, run: pip install ".[{extra}]"')
    return importlib.import_module(module)


class Problems(list[str]):
    """Gathers the user's mistakes, so that all of them are reported at once."""

    @contextmanager
    def collecting(self, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.extend(prefix + problem for problem in error.problems)

    def raise_any(self) -> None:
        if self:
            raise InputError(*dict.fromkeys(self))
