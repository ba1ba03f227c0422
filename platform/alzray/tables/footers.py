"""Notes and a spreadsheet's totals under a table, which would otherwise pass for subjects."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from alzray.tables.numbers import decimal_mark, parse_numbers
from alzray.tables.table import cleaned, is_missing

_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
# Any of these could also be somebody's initials or name, or a category.
_STATISTIC = re.compile(r"(sum|mean|average|median|count|sd|min|max):?", re.IGNORECASE)
_STATISTICS: list[Callable[..., Any]] = [np.sum, np.mean, np.median, len, np.std, partial(np.std, ddof=1), min, max]

Row = Sequence[str]


def count_footers(rows: Sequence[Row], width: int) -> int:
    """How many of the last rows are not data."""
    earliest = len(rows)
    while earliest > 0 and _may_be_footer(rows[earliest - 1], width):
        earliest -= 1
    for data_end in range(earliest, len(rows)):
        data, footers = rows[:data_end], rows[data_end:]
        # A spreadsheet pads a note to the table's width. Only under a total can it be told from a row with gaps.
        is_under_total = _is_titled(footers[0], _TOTAL, _STATISTIC)
        if all(_is_footer(row, data, width) or (is_under_total and _is_padded_note(row, width)) for row in footers):
            return len(footers)
    return 0


def _may_be_footer(row: Row, width: int) -> bool:
    return _is_note(row, width) or _is_padded_note(row, width) or _is_titled(row, _TOTAL, _STATISTIC)


def _is_footer(row: Row, data: Sequence[Row], width: int) -> bool:
    return _is_note(row, width) or _is_titled(row, _TOTAL) or _summarises(row, data)


def _is_note(row: Row, width: int) -> bool:
    """Whether the row is blank, or is one cell of several words in a table of several columns."""
    if not "".join(row).strip():
        return True
    return len(row) == 1 and width > 1 and " " in row[0].strip()


def _is_padded_note(row: Row, width: int) -> bool:
    return _is_note(row[:1], width) and not "".join(row[1:]).strip()


def _is_titled(row: Row, *titles: re.Pattern[str]) -> bool:
    first = next((cell.strip() for cell in row if not is_missing(cell)), "")
    return any(title.fullmatch(first) for title in titles)


def _summarises(row: Row, data: Sequence[Row]) -> bool:
    """Whether every cell after the title is one statistic of the column above it, as far as its digits show."""
    filled = [column for column, cell in enumerate(row) if not is_missing(cell)]
    after_title = filled[1:]
    if not after_title:
        return False
    candidates = _STATISTICS
    for column in after_title:
        cells_above = [other[column] for other in data if column < len(other)]
        candidates = _matching_statistics(candidates, cleaned([*cells_above, row[column]]))
    return bool(candidates)


def _matching_statistics(candidates: list[Callable[..., Any]], cells: np.ndarray) -> list[Callable[..., Any]]:
    """Those of `candidates` that give the last cell when applied to the cells above it."""
    numbers = parse_numbers(cells, partial(_mark_of, cells))
    stated = numbers[-1]
    above = numbers[:-1][np.isfinite(numbers[:-1])]
    if len(above) < 2:  # only a count can stand under words
        is_count = len in candidates and stated == np.count_nonzero(cells[:-1])
        return [len] if is_count else []
    decimals = len(re.sub(r"^[^.,]*[.,]?", "", cells[-1]))
    tolerance = 0.5001 * 10.0**-decimals + 1e-9 * abs(stated)  # half of the last digit, plus floating-point error
    return [statistic for statistic in candidates if abs(statistic(above) - stated) <= tolerance]


def _mark_of(cells: np.ndarray) -> str:
    return "," if decimal_mark(cells) == "," else "."
