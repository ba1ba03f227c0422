"""Tables whose times do not count from each visit, or whose rows were chosen by how their follow-up ended.

Each of these would bias every risk, and no later figure would show it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from alzray.basics.errors import some
from alzray.tables.dates import holds_dates, read_times
from alzray.tables.table import normal_name
from alzray.targets.selection import Selection
from alzray.targets.time_to_event.follow_up import ENDINGS, EVENT

if TYPE_CHECKING:
    from alzray.targets.time_to_event.target import TimeToEvent

_MOST_WITHOUT_ENDING = 0.05  # of the rows
_MOST_WITHOUT_TIME = 0.2  # of the subjects with one ending
_MOST_LATE_STARTS = 0.05  # of the subjects
_MOST_RISING = 0.9  # of the subjects with several visits; in shuffled rows, half of the times rise
_MOST_EVENTS_WITHIN_ROUNDING = 0.3
_FEWEST_SUBJECTS = 5
_MOST_DECIMALS = 6


def selection_problems(target: TimeToEvent, selection: Selection) -> Iterator[str]:
    times, status = target.read(selection.table)[0].T
    visits = pd.DataFrame({"subject": selection.subjects, "time": times, "status": status, "kept": selection.is_kept})
    order = selection.order
    if order is None and target.since:
        order = read_times(selection.table, target.since)
    visits["order"] = np.arange(len(visits)) if order is None else order
    yield from _lost_by_their_ending(target, selection, visits)
    yield from _filtered_by_their_time(target, selection, times)
    yield from _not_counted_from_the_visit(target.time, visits.dropna(subset="time"), is_ordered=order is not None)
    if target.since and not holds_dates(selection.table, target.since):
        yield from _kept_by_rounding(target.time, target.since, selection, visits)


def _lost_by_their_ending(target: TimeToEvent, selection: Selection, visits: pd.DataFrame) -> Iterator[str]:
    wanted = visits.assign(cell=selection.table.text(target.column))[selection.is_wanted]
    if selection.takes_first_visits:  # a subject then has one row at stake
        wanted = wanted.sort_values(["kept", "status", "time"], ascending=False).drop_duplicates("subject")
    has_time = wanted["time"].notna()
    unlisted = wanted["cell"][wanted["status"].isna() & ((wanted["cell"] != "") | (wanted["time"] > 0))]
    if len(unlisted) > _MOST_WITHOUT_ENDING * len(wanted):
        yield (
            f"label: {target.column} is {some(sorted(set(unlisted.replace('', 'empty'))))} in {len(unlisted)} rows. "
            "Give them a value that is listed under `event`, `censored` or `competing`. "
            "If they were never at risk, `filter` them out."
        )
    with_a_time = set(wanted["subject"][has_time])
    for code, ending in enumerate(ENDINGS):
        everyone = set(wanted["subject"][wanted["status"] == code])
        lacking = everyone - with_a_time
        are_many = len(lacking) >= _FEWEST_SUBJECTS or len(lacking) > len(everyone) / 2
        if with_a_time and are_many and len(lacking) > _MOST_WITHOUT_TIME * len(everyone):
            yield (
                f"label.time: {len(lacking)} of the {len(everyone)} subjects under `{ending}` have none. "
                "Give their end of follow-up, which is the visit itself if they were never seen again."
            )


def _filtered_by_their_time(target: TimeToEvent, selection: Selection, times: np.ndarray) -> Iterator[str]:
    for column, is_met in selection.meets_filter.items():
        if normal_name(column) == normal_name(target.time) and (times[~is_met] > 0).any():
            yield f"filter.{column}: it is not known at the visit, so the risks would hold for nobody. Remove it."


def _not_counted_from_the_visit(time: str, visits: pd.DataFrame, is_ordered: bool) -> Iterator[str]:
    remedy = (
        "so it does not count from each visit. Give the time from the visit to the end of follow-up; "
        "or that end, with each visit's own date or age as `since`."
    )
    kept = visits[visits["kept"]]
    several = kept.groupby("subject")["time"].agg(["size", "nunique"]).query("size > 1")
    is_mostly_constant = len(several) > 0 and (several["nunique"] == 1).mean() > 0.5
    if is_mostly_constant or (is_ordered and _start_late(visits)):
        yield f"label.time: {time} is the same in all visits of a subject, {remedy} Or give it in its own row alone."
    elif _mostly_rise(visits):
        if not is_ordered:
            remedy += " If each subject's latest row comes first, sort the rows the other way."
        yield f"label.time: {time} rises from visit to visit, {remedy}"


def _start_late(visits: pd.DataFrame) -> bool:
    """Whether a filter has passed over the first visits, from which a constant time counts."""
    by_subject = visits.groupby("subject")
    is_constant = by_subject["time"].transform("nunique") == 1
    is_late = visits["order"] > by_subject["order"].transform("min")
    return bool((visits["kept"] & is_constant & is_late).sum() > _MOST_LATE_STARTS * visits["kept"].sum())


def _mostly_rise(visits: pd.DataFrame) -> bool:
    by_subject = visits.dropna(subset="order").sort_values("order").groupby("subject")[["order", "time"]]
    changes = (by_subject.last() - by_subject.first()).query("order > 0")
    return len(changes) >= _FEWEST_SUBJECTS and bool((changes["time"] > 0).mean() > _MOST_RISING)


def _kept_by_rounding(time: str, since: str, selection: Selection, visits: pd.DataFrame) -> Iterator[str]:
    """If only one of the two is rounded, the visit that found the event seems to come just before it."""
    first_visits = pd.Series(selection.table.numbers(since)).groupby(selection.subjects).min().dropna()
    if (first_visits == 0).all():  # it is a schedule, and no rounded age
        return
    finer, coarser = sorted(_rounding_step(selection.table.numbers(column)) for column in (time, since))
    events = visits[visits["kept"] & (visits["status"] == EVENT)]
    close = events["subject"][events["time"] < coarser].nunique()
    if finer < coarser and close > max(_MOST_EVENTS_WITHIN_ROUNDING * events["subject"].nunique(), _FEWEST_SUBJECTS):
        yield (
            f"label: {time} and {since} are rounded differently, and {close} events come less than {coarser:g} after a "
            "visit, which may be the one that found them. Give both exactly, or round both alike."
        )


def _rounding_step(numbers: np.ndarray) -> float:
    numbers = numbers[np.isfinite(numbers)]
    for decimals in range(_MOST_DECIMALS):
        if np.allclose(numbers, numbers.round(decimals), rtol=0, atol=1e-9):
            return 10.0**-decimals
    return 0.0
