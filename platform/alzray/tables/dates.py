"""Reads a column of dates. Its cells must all have day and month in the same order."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError
from alzray.tables.table import Table

YEAR_DAYS = 365.25

_YEAR_FIRST = ("%Y-%m-%d", "%Y%m%d")
_NAMED_MONTH = ("%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%d%b%Y")
_MONTH_FIRST = ("%m-%d-%Y", "%m-%d-%y")
_DAY_FIRST = ("%d-%m-%Y", "%d-%m-%y")
_MISSING_CODES = ["-1", "-4"]  # as in ADNI
_EARLIEST, _LATEST = pd.Timestamp("1900-01-02"), pd.Timestamp("2500-01-01")  # anonymised dates can lie centuries ahead
_STANDS_FOR_UNKNOWN = re.compile("1900|2999|9999")
_EIGHT_DIGITS = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")
# As numbers, 31122019 and 12.2019 would sort by day or month. A spreadsheet makes 1.202 of 01.2020.
_YEAR_LAST = re.compile(r"(\d{3,4}|\d\d?\.)(19|20)\d\d|\d\d?\.20[1-3]")
_FEWEST_WITH_YEAR_LAST = 3  # one number can look so by chance


def read_dates(table: Table, column: str) -> np.ndarray:
    """An empty cell becomes NaT. A column that could be either day first or month first is refused."""
    original = pd.Series(table.text(column), dtype=object)
    is_filled, month_first, day_first = _readings(original)
    fails_month_first = month_first.isna() & is_filled
    fails_day_first = day_first.isna() & is_filled

    if fails_month_first.any() and fails_day_first.any():
        failures = min(fails_month_first, fails_day_first, key=lambda failed: failed.sum())
        row = failures.idxmax()
        remedy = " If it stands for an unknown date, empty it." if _STANDS_FOR_UNKNOWN.search(original[row]) else ""
        raise InputError(
            f"{table.places[row]}: '{original[row]}' in column '{column}' is not a date like 2019-04-23.{remedy}"
        )
    if fails_month_first.any():
        return day_first.to_numpy()
    if fails_day_first.any():
        return month_first.to_numpy()
    is_ambiguous = (month_first != day_first) & is_filled
    if is_ambiguous.any():
        row = is_ambiguous.idxmax()
        raise InputError(
            f"{table.places[row]}: '{original[row]}' in column '{column}' could be day first or month first. "
            "Write the dates like 2019-04-23."
        )
    return month_first.to_numpy()


def holds_dates(table: Table, column: str) -> bool:
    """For a column of either dates or numbers. DICOM writes a date as 20190423.

    It is also true of dates that `read_dates` will refuse, so that they are never taken for numbers.
    """
    if not table.is_numeric(column):
        return True
    cells = set(table.text(column)) - {"", *_MISSING_CODES}
    has_year_last = len(cells) >= _FEWEST_WITH_YEAR_LAST and all(map(_YEAR_LAST.fullmatch, cells))
    with_eight_digits = sum(1 for cell in cells if _EIGHT_DIGITS.fullmatch(cell))
    return has_year_last or 0 < len(cells) <= 2 * with_eight_digits


def read_times(table: Table, column: str) -> np.ndarray:
    """A column of numbers as it is, or one of dates in years. An empty cell becomes NaN."""
    if not holds_dates(table, column):
        return table.numbers(column)
    return (read_dates(table, column) - np.datetime64("2000-01-01")) / np.timedelta64(1, "D") / YEAR_DAYS


def unreadable_times(table: Table, column: str, as_dates: bool) -> np.ndarray:
    """Marks the filled cells that are no date or, without `as_dates`, no plain number."""
    cells = pd.Series(table.text(column), dtype=object)
    is_filled, month_first, day_first = _readings(cells)
    is_date = month_first.notna() | day_first.notna()
    if as_dates:
        return (is_filled & ~is_date).to_numpy()
    return table.words(column) | (is_date & cells.str.fullmatch(_EIGHT_DIGITS)).to_numpy()


def _readings(cells: pd.Series) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Which cells are filled, and their dates if the month comes first and if the day does."""
    text = _normalised(cells)
    month_first = _parsed(text, (*_YEAR_FIRST, *_NAMED_MONTH, *_MONTH_FIRST))
    day_first = _parsed(text, (*_YEAR_FIRST, *_NAMED_MONTH, *_DAY_FIRST))
    return text != "", month_first, day_first


def _normalised(cells: pd.Series) -> pd.Series:
    """The cells without a time of day or a missing-value code, and with hyphens between their parts."""
    without_time = cells.str.replace(r"[ T]\d{1,2}:\d\d.*$", "", regex=True)
    text = without_time.str.replace(r"[/., ]+", "-", regex=True)
    return text.where(~text.isin(_MISSING_CODES), "")


def _parsed(text: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    """Reads each cell in the first of `formats` that fits it."""
    dates = pd.Series(pd.NaT, index=text.index, dtype="datetime64[us]")
    for layout in formats:
        found = pd.to_datetime(text[dates.isna()], format=layout, errors="coerce")
        latest = pd.Timestamp.now() if "%y" in layout else _LATEST  # 19/12/28 is no day of 2028
        dates = dates.fillna(found[found.between(_EARLIEST, latest)])
    return dates
