"""Column names in which `*` stands for any text."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Sequence

from alzray.basics.errors import InputError, did_you_mean
from alzray.tables.table import normal_name


def is_pattern(name: str) -> bool:
    return "*" in name


def matching(patterns: Iterable[str], columns: Sequence[str], key: str) -> list[str]:
    """The `columns` that each of `patterns` names. One that names none is refused under `key`."""
    found = []
    for pattern in patterns:
        wanted = normal_name(pattern)
        own = [column for column in columns if normal_name(column) == wanted]
        if not own:
            only_stars = re.sub(r"[\[?]", r"[\g<0>]", wanted)
            own = [column for column in columns if fnmatch.fnmatchcase(normal_name(column), only_stars)]
        if not own:
            raise InputError(f"{key}: no column matches '{pattern}'. {did_you_mean(pattern, columns)}")
        found += own
    return list(dict.fromkeys(found))
