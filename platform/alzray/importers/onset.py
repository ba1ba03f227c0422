"""The time from a visit to dementia, from a person's whole history."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from alzray.tables.dates import YEAR_DAYS

COLUMNS = ("years_to_dementia", "dementia_status")
LABEL = {
    "kind": "time_to_event",
    "time": COLUMNS[0],
    "column": COLUMNS[1],
    "event": ["dementia"],
    "censored": ["censored"],
    "horizons": [3.5, 5.5],  # between the yearly visits, so that one which is a few days late still counts
}


def time_to_dementia(history: Iterable[tuple[int, bool]], day: int, has_dementia_now: bool = False) -> dict[str, Any]:
    """`history` has the day of each assessment, and whether it found dementia.

    The time runs to the first that did, and else to the last one. It is never above 0 for a visit that has been
    matched to such a finding, even one of a few days later.
    """
    history = list(history)
    if not history:
        return dict.fromkeys(COLUMNS)
    onsets = [when for when, has_dementia in history if has_dementia]
    days = (min(onsets) if onsets else max(when for when, _ in history)) - day
    if has_dementia_now:
        days = min(days, 0)
    if days > 0 and onsets and min(history)[0] == min(onsets):  # they may have had it at this visit already
        return dict.fromkeys(COLUMNS)
    return dict(zip(COLUMNS, [round(days / YEAR_DAYS, 3), "dementia" if onsets else "censored"], strict=True))
