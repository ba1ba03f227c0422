"""The order of classes, by what their names say."""

from __future__ import annotations

import re
from collections.abc import Iterable

from alzray.basics.errors import some
from alzray.importers.download import Imported
from alzray.tables.table import normal_name

_DISEASE = r"(mci|(?<![a-z])ad(?![a-z]))"  # beside it, NC or CON says whether a patient converted
# Patterns of class names, from the mildest class to the most severe.
_BY_SEVERITY = (
    rf"^(?!.*{_DISEASE}).*(?<![a-z])(cn|nc|hc|cu|nl|co|ctl|ctrl|con)(?![a-z])"
    "|control|unimpaired|intact|(?<!ab)normal|(?<!un)healthy|^no",
    "smc|scd|^sci$|subjective",
    "emci|very",
    "^(s|a|na)?mci",
    "[lp]mci|mild",
    "moderate",
    rf"{_DISEASE}|dement|alzheim|impair|patient|severe|abnormal|unhealthy|probable|possible|convert"
    "|^(add|dat|dlb|lbd|ftd|ftld|bvftd|vad|pdd)$",
)
_MILDEST_DISEASE = 2
_UNKNOWN = len(_BY_SEVERITY)
_PLAINLY_CONTROLS = re.compile(
    "cn|nc|hc|cu|nl|con|ctl|ctrl|non? ?dement(ed|ia)"
    "|(cognitively )?(normal|unimpaired|healthy|intact)|((normal|healthy) )?controls?"
)


def mildest_first(names: Iterable[str], imported: Imported) -> dict[str, list[str]]:
    """A study's `classes`: one for each distinct name, in order of severity. A guess is noted in `imported`."""
    spellings = {normal_name(name): name for name in sorted(set(names) - {""})}
    ranks = {name: _severity(name) for name in spellings.values()}
    unknown = [name for name, rank in ranks.items() if rank == _UNKNOWN]
    if len(unknown) == 1 and 0 not in ranks.values():  # the one class beside the patients
        ranks[unknown[0]] = 0
    if unknown:
        imported.found.append(
            f"no sign of how ill {some(unknown)} are, so the order of the classes is a guess. "
            "In the starter study, list the controls first and the most ill last"
        )
    return {name: [name] for name in sorted(ranks, key=ranks.__getitem__)}


def names_controls(name: str) -> bool:
    """Only a plain name counts, and not one such as "non-AD dementia" or "normal pressure hydrocephalus"."""
    return bool(_PLAINLY_CONTROLS.fullmatch(normal_name(re.sub("[_-]", " ", name))))


def names_patients(name: str) -> bool:
    return _MILDEST_DISEASE <= _severity(name) < _UNKNOWN


def _severity(name: str) -> int:
    for rank, pattern in enumerate(_BY_SEVERITY):
        if re.search(pattern, name.lower()):
            return rank
    return _UNKNOWN
