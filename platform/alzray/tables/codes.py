"""Numbers that stand for a missing value, such as -4 and 999."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from alzray.basics.errors import Problems, did_you_mean, some
from alzray.basics.settings import Names
from alzray.tables.conditions import Condition, meets
from alzray.tables.table import Table, normal_name

Codes = dict[str, Names] | Names  # by column, or for all columns

_WILD_SPANS = 3
_LONGEST_SIGNED_SCALE = 3  # that may start at -1. A score of change goes on to -2.
_FAR_SHARE = 0.75  # of the span of the other values


def _usual_codes() -> np.ndarray:
    runs = []  # such as 88, 999.9 and 8.888
    for digit, whole, decimals in itertools.product("789", range(1, 7), range(5)):
        runs.append(float(f"{digit * whole}.{digit * decimals}"))
    neighbours = [10**digits - below for digits in range(2, 6) for below in range(2, 6)]  # such as 95 and 9998
    negative = [-code for code in (*runs, *neighbours, *range(1, 7), 4.4)]
    return np.array([*runs, *neighbours, *negative])


USUAL_CODES = _usual_codes()


def by_column(codes: Codes, columns: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """One list stands for the same list under each of `columns`."""
    if not isinstance(codes, dict):
        return dict.fromkeys(columns, codes) if codes else {}
    named = {normal_name(column): values for column, values in codes.items()}
    return {column: named[normal_name(column)] for column in columns if normal_name(column) in named}


def missing_codes(table: Table, missing: Codes, real: Codes, columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The study's codes for each of `columns`. A list for all columns must not wipe out one column's real values."""
    problems = Problems()
    found = {}
    real_values = by_column(real, columns)
    for column, codes in by_column(missing, columns).items():
        found[column] = tuple(code for code in codes if code not in real_values.get(column, ()))
        if not isinstance(missing, dict) and table.is_numeric(column):
            problems += _code_among_real_values(table, column, found[column])
    problems.raise_any()
    return found


def _code_among_real_values(table: Table, column: str, codes: Sequence[str]) -> list[str]:
    numbers = table.numbers_where_possible(column)
    is_code = _holds(table, column, codes)
    others = numbers[~is_code & np.isfinite(numbers)]
    if not len(others):
        return []
    margin = 0.1 * np.ptp(others)  # the oldest subject may be 99
    is_near = (numbers > others.min() - margin) & (numbers < others.max() + margin)
    is_only_negative = (numbers < 0) & (others.min() >= 0)
    inside = numbers[is_code & is_near & ~is_only_negative]
    if not len(inside):
        return []
    return [
        f"missing: {inside[0]:g} lies among the other values of column '{column}' ({others.min():g} to "
        f"{others.max():g}), so it may be real. Give the codes by column, as in `missing: {{MMSE: [88]}}`."
    ]


def require_known_columns(codes: Codes, key: str, header: Sequence[str]) -> None:
    if not isinstance(codes, dict):
        return
    known = set(map(normal_name, header))
    problems = Problems()
    for column in codes:
        if normal_name(column) not in known:
            problems.append(f"{key}: there is no column '{column}'. {did_you_mean(column, header)}")
    problems.raise_any()


def without_codes(table: Table, codes: Mapping[str, Sequence[str]]) -> Table:
    return table.emptied({column: _holds(table, column, values) for column, values in codes.items()})


def undeclared_codes(
    table: Table, columns: Iterable[str], real: Codes, always_real: Sequence[str] = (), among: np.ndarray | None = None
) -> list[str]:
    """A message for each numeric column in which a usual code stands far apart from the other values.

    With `among`, only the codes that those rows have count.
    """
    problems = []
    for column in dict.fromkeys(columns):
        numbers = table.numbers_where_possible(column)
        is_real = _holds(table, column, [*by_column(real, [column]).get(column, ()), *always_real])
        codes = [code for code in far_codes(numbers, is_real) if among is None or code in numbers[among]]
        if codes:
            is_code = np.isin(numbers, codes)
            others = numbers[~is_code]
            listed = some((f"{code:g}" for code in codes), 12)
            problems.append(
                f"{table.places[is_code.argmax()]}: column '{column}' has {listed} in {is_code.sum()} cells, and "
                f"otherwise runs from {np.nanmin(others):g} to {np.nanmax(others):g}. If that stands for a missing "
                f"value, set `missing: {{{column}: [{listed}]}}`. If it is real, set `real: {{{column}: [{listed}]}}`."
            )
    return problems


def far_codes(numbers: np.ndarray, is_real: np.ndarray) -> list[float]:
    is_usual = np.isin(numbers, [0, *USUAL_CODES]) & ~is_real
    others = numbers[~is_usual & np.isfinite(numbers)]
    if not is_usual.any() or not len(others):
        return []
    low, high = _range_without_typos(others)
    are_whole = bool((others % 1 == 0).all())
    # Zero comes first, and then the nearest: a value that proves real widens the range for those beyond it.
    candidates = sorted(set(numbers[is_usual].tolist()), key=lambda code: (code != 0, max(low - code, code - high)))
    found = []
    for code in candidates:
        gap = max(low - code, code - high)
        span = high - low
        if code == -1 and low == 0 and span > _LONGEST_SIGNED_SCALE and -2 not in candidates:
            is_code = True
        elif (are_whole and gap <= 1) or (code == -1 and low == high == 1) or gap <= 0:
            is_code = False
        elif code == 0:  # often a real value, but not of a measure such as a brain's volume
            is_code = gap > span and len(np.unique(others)) > 10
        elif code < 0:
            is_code = gap >= _FAR_SHARE * span or low >= 0
        elif code < 10:  # one-digit codes go with scales such as 1 to 5
            is_code = code > high and gap >= (_FAR_SHARE if are_whole else _WILD_SPANS) * span
        else:
            is_code = gap >= _FAR_SHARE * span
        if is_code:
            found.append(code)
        else:
            low, high = min(low, code), max(high, code)
    return sorted(found)


def _range_without_typos(values: np.ndarray) -> tuple[float, float]:
    """One wild cell must not stretch the range over the codes."""
    first, last = np.quantile(values, [0.02, 0.98], method="nearest")
    reach = _WILD_SPANS * (last - first) if last > first else np.inf
    tame = values[(values >= first - reach) & (values <= last + reach)]
    return tame.min(), tame.max()


def _holds(table: Table, column: str, values: Sequence[str]) -> np.ndarray:
    if not values:
        return np.zeros(len(table), dtype=bool)
    return meets(table, column, Condition.parse(list(values)))
