"""A column of dates, in whichever one order its cells allow."""

from __future__ import annotations

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError
from alzray.tables.table import Table

_YEAR_FIRST = ("%Y-%m-%d", "%Y%m%d")
_NAMED_MONTH = ("%d-%b-%Y", "%d-%b-%y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y")
_MONTH_FIRST = ("%m-%d-%Y", "%m-%d-%y")
_DAY_FIRST = ("%d-%m-%Y", "%d-%m-%y")


def read_dates(table: Table, column: str) -> np.ndarray:
    """NaT where empty. A column that reads as well day first as month first is refused."""
    original = pd.Series(table.text(column), dtype=object)
    text = original.str.replace(r"[ T]\d{1,2}:\d\d.*$", "", regex=True).str.replace(r"[/., ]+", "-", regex=True)
    text = text.where(~text.isin(["-1", "-4"]), "")
    readings = [_parsed(text, (*_YEAR_FIRST, *_NAMED_MONTH, *order)) for order in (_MONTH_FIRST, _DAY_FIRST)]
    failures = [dates.isna() & (text != "") for dates in readings]
    whole = [dates for dates, failed in zip(readings, failures, strict=True) if not failed.any()]
    if not whole:
        row = min(failures, key=lambda failed: failed.sum()).idxmax()
        raise InputError(f"{table.places[row]}: '{original[row]}' in column '{column}' is not a date like 2019-04-23.")
    if len(whole) == 2 and (differ := (whole[0] != whole[1]) & (text != "")).any():
        row = differ.idxmax()
        raise InputError(
            f"{table.places[row]}: '{original[row]}' in column '{column}' could be day first or month first. "
            "Write the dates like 2019-04-23."
        )
    return whole[0].to_numpy()


def _parsed(text: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    dates = pd.Series(pd.NaT, index=text.index, dtype="datetime64[us]")
    for layout in formats:
        found = pd.to_datetime(text[dates.isna()], format=layout, errors="coerce")
        dates = dates.fillna(found[found.dt.year >= 1900])
    return dates
