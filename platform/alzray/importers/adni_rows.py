"""The rows of ADNI's tables, by roster id (RID) and day."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from alzray.importers.download import cells, is_filled
from alzray.tables.dates import read_dates
from alzray.tables.table import Table

_MISSING_CODES = (-1, -4, "-1", "-4")
_DAYS_BEFORE_1970 = 719_163

Dated = defaultdict[int, list[tuple[int, Any]]]  # by RID: day and value


def dated_rows(
    table: Table, date: str, numeric: Mapping[str, str], worded: Mapping[str, str]
) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The RID, day and filled cells of each row that has a RID and a date."""
    days = np.array(days_in(table, date), dtype=int)[np.isfinite(table.numbers("RID"))].tolist()
    for day, (rid, row) in zip(days, filled_rows(table, numeric, worded), strict=True):
        if day:
            yield rid, day, row


def filled_rows(
    table: Table, numeric: Mapping[str, str], worded: Mapping[str, str]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The RID and the filled cells of each row that has a RID."""
    for rid, row in zip(table.numbers("RID"), cells(table, numeric, worded), strict=True):
        if is_filled(rid):
            yield (
                int(rid),
                {key: value for key, value in row.items() if is_filled(value) and value not in _MISSING_CODES},
            )


def days_in(table: Table, column: str) -> list[int]:
    """Each date's ordinal, or 0 where the date is missing."""
    dates = read_dates(table, column).astype("datetime64[D]")
    ordinals = dates.astype(int) + _DAYS_BEFORE_1970
    return np.where(np.isnat(dates), 0, ordinals).tolist()
