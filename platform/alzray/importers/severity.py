"""The order of classes, by what their names say."""

from __future__ import annotations

import re
from collections.abc import Iterable

from alzray.tables.table import normal_name

_DISEASE = r"(mci|(?<![a-z])ad(?![a-z]))"  # beside it, NC or CON says whether a patient converted
# Patterns of class names, from the mildest class to the most severe.
_BY_SEVERITY = (
    rf"^(?!.*{_DISEASE}).*(?<![a-z])(cn|nc|hc|cu|nl|ctl|ctrl|con)(?![a-z])|control|unimpaired|(?<!ab)normal|(?<!un)healthy|^no",
    "smc|scd",
    "emci|very",
    "^s?mci",
    "[lp]mci|mild",
    "moderate",
)


def mildest_first(names: Iterable[str]) -> dict[str, list[str]]:
    """A study's `classes`: one for each distinct name, in order of severity."""
    spellings = {normal_name(name): name for name in sorted(set(names) - {""})}
    return {name: [name] for name in sorted(spellings.values(), key=_severity)}


def _severity(name: str) -> int:
    """A name that fits no pattern counts as the most severe."""
    for rank, pattern in enumerate(_BY_SEVERITY):
        if re.search(pattern, name.lower()):
            return rank
    return len(_BY_SEVERITY)
