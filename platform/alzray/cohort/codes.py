"""Numbers that stand for a missing value, such as -4 and 999."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from alzray.cohort.selection import meets
from alzray.cohort.spec import Codes, Condition
from alzray.cohort.table import Table, normal_name
from alzray.errors import InputError, Problems, did_you_mean, some

_LOW = (-1, -2, -3, -4, -4.4, -5, -6, -7, -8, -9, -77, -88, -99, -777, -888, -999, -8888, -9999, -99999)
_HIGH = (7, 8, 9, 77, 88, 88.8, *range(95, 100), 99.9, 777, 888, 888.8, *range(995, 1000), 999.9)
USUAL_CODES = np.array([*_LOW, *_HIGH, 7777, 8888, 9998, 9999, 88888, 99999, 999999])
_FAR_SHARE = 0.75  # of the span of the other values


def by_column(codes: Codes, columns: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """One list stands for the same list under each of `columns`."""
    if not isinstance(codes, dict):
        return dict.fromkeys(columns, codes) if codes else {}
    named = {normal_name(column): values for column, values in codes.items()}
    return {column: named[normal_name(column)] for column in columns if normal_name(column) in named}


def missing_codes(table: Table, missing: Codes, real: Codes, columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The study's codes for each of `columns`. A list for all columns must not wipe out one column's real values."""
    problems, found = Problems(), {}
    real_values = by_column(real, columns)
    for column, codes in by_column(missing, columns).items():
        found[column] = tuple(code for code in codes if code not in real_values.get(column, ()))
        if isinstance(missing, dict) or not table.is_numeric(column):
            continue
        numbers, is_code = table.numbers_where_possible(column), _holds(table, column, found[column])
        others = numbers[~is_code & np.isfinite(numbers)]
        if len(others) and len(inside := numbers[is_code & (numbers > others.min()) & (numbers < others.max())]):
            problems.append(
                f"missing: {inside[0]:g} lies among the other values of column '{column}' ({others.min():g} to "
                f"{others.max():g}), so it may be real. Give the codes by column, as in `missing: {{MMSE: [88]}}`."
            )
    problems.raise_any()
    return found


def require_known_columns(codes: Codes, key: str, header: Sequence[str]) -> None:
    known = set(map(normal_name, header))
    if strays := [column for column in codes if isinstance(codes, dict) and normal_name(column) not in known]:
        raise InputError(
            *(f"{key}: there is no column '{column}'. {did_you_mean(column, header)}" for column in strays)
        )


def without_codes(table: Table, codes: Mapping[str, Sequence[str]]) -> Table:
    return table.emptied({column: _holds(table, column, values) for column, values in codes.items()})


def undeclared_codes(table: Table, columns: Iterable[str], real: Codes) -> list[str]:
    """A message for each numeric column in which a usual code stands far apart from the other values."""
    problems = []
    for column in dict.fromkeys(columns):
        numbers = table.numbers_where_possible(column)
        is_real = _holds(table, column, by_column(real, [column]).get(column, ()))
        if codes := far_codes(numbers, is_real):
            is_code = np.isin(numbers, codes)
            others, listed = numbers[~is_code], some((f"{code:g}" for code in codes), 12)
            problems.append(
                f"{table.places[is_code.argmax()]}: column '{column}' has {listed} in {is_code.sum()} cells, and "
                f"otherwise runs from {np.nanmin(others):g} to {np.nanmax(others):g}. If that stands for a missing "
                f"value, set `missing: {{{column}: [{listed}]}}`. If it is real, set `real: {{{column}: [{listed}]}}`."
            )
    return problems


def far_codes(numbers: np.ndarray, is_real: np.ndarray) -> list[float]:
    is_usual = np.isin(numbers, USUAL_CODES) & ~is_real
    others = numbers[~is_usual & np.isfinite(numbers)]
    if not is_usual.any() or not len(others):
        return []
    low, high, are_whole = others.min(), others.max(), bool((others % 1 == 0).all())
    found = []
    for code in sorted(set(numbers[is_usual].tolist()), key=lambda code: max(low - code, code - high)):
        gap = max(low - code, code - high)
        is_next_step = (are_whole and gap <= 1) or (code == -1 and low == high == 1)
        is_far = gap > _FAR_SHARE * (high - low)
        if code < 0:
            is_code = is_far or low >= 0
        elif code < 10:  # one-digit codes go with scales such as 1 to 5
            is_code = is_far and are_whole and code > high
        else:
            is_code = is_far
        if is_code and not is_next_step:
            found.append(code)
        else:
            low, high = min(low, code), max(high, code)
    return sorted(found)


def _holds(table: Table, column: str, values: Sequence[str]) -> np.ndarray:
    if not values:
        return np.zeros(len(table), dtype=bool)
    return meets(table, column, Condition.parse(list(values)))
