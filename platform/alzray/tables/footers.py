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
    start = len(rows)
    while start and (_is_note(rows[start - 1], width) or _is_titled(rows[start - 1], _TOTAL, _STATISTIC)):
        start -= 1
    for end in range(start, len(rows)):
        if all(_is_footer(row, rows[:end], width) for row in rows[end:]):
            return len(rows) - end
    return 0


def _is_footer(row: Row, data: Sequence[Row], width: int) -> bool:
    return _is_note(row, width) or _is_titled(row, _TOTAL) or _summarises(row, data)


def _is_note(row: Row, width: int) -> bool:
    return not "".join(row).strip() or (len(row) == 1 < width and " " in row[0].strip())


def _is_titled(row: Row, *titles: re.Pattern[str]) -> bool:
    first = next((cell.strip() for cell in row if not is_missing(cell)), "")
    return any(title.fullmatch(first) for title in titles)


def _summarises(row: Row, data: Sequence[Row]) -> bool:
    """Whether every cell after the title is one statistic of the column above it, as far as its digits show."""
    filled = [at for at, cell in enumerate(row) if not is_missing(cell)][1:]
    statistics = _STATISTICS
    for at in filled:
        cells = cleaned([*(other[at] for other in data if at < len(other)), row[at]])
        numbers = parse_numbers(cells, partial(_mark_of, cells))
        above = numbers[:-1][np.isfinite(numbers[:-1])]
        if len(above) < 2:  # only a count can stand under words
            statistics = [len] if len in statistics and numbers[-1] == np.count_nonzero(cells[:-1]) else []
            continue
        rounding = 0.5001 * 10.0 ** -len(re.sub(r"^[^.,]*[.,]?", "", cells[-1])) + 1e-9 * abs(numbers[-1])
        statistics = [statistic for statistic in statistics if abs(statistic(above) - numbers[-1]) <= rounding]
    return bool(filled and statistics)


def _mark_of(cells: np.ndarray) -> str:
    return decimal_mark(cells) or "."
