"""Whether visits are like those that a model learnt from."""

from __future__ import annotations

from typing import Any

import numpy as np

from alzray.cohort.anonymity import is_shared, medians, shared_levels
from alzray.cohort.visits import Arrays, Columns, Visits
from alzray.tables.codes import USUAL_CODES

_FAR_FROM_MEAN_SD = 5.0
_USUAL_QUANTILE = 0.99  # of the training visits' root mean square z-scores
_FAR_FACTOR = 2.0  # times that quantile
# A column has shifted if its mean has moved by this many standard deviations, plus this many standard errors.
_SHIFT_SD = 1.0
_SHIFT_ERRORS = 3.0
_LEAST_SHIFTED_ROWS = 5

Described = dict[str, Any]


def describe_training(visits: Visits, subjects: np.ndarray) -> dict[str, Described]:
    """Describes each input by its means, spreads, ranges and categories. No value in that is one person's own."""
    described = {}
    for name, values in visits.inputs.items():
        if isinstance(values, Arrays):
            described[name] = _describe_arrays(values)
        else:
            described[name] = describe_table(values, subjects)
    return described


def describe_table(table: Columns, subjects: np.ndarray) -> Described:
    may_store = is_shared(table.numbers, medians(table.numbers), subjects)
    numbers = np.ma.masked_invalid(np.where(may_store, table.numbers, np.nan))
    spread = numbers.std(axis=0).filled(0)
    lowest = numbers.min(axis=0).filled(0)
    highest = numbers.max(axis=0).filled(0)
    # The ends of a range are two people's own values, so they are rounded outwards, by up to a quarter of the spread.
    largest_step = np.where(spread > 0, spread / 4, 1)
    step = 2.0 ** np.floor(np.log2(largest_step))
    low = (np.ceil(lowest / step) - 1) * step
    high = (np.floor(highest / step) + 1) * step
    return {
        "mean": numbers.mean(axis=0).filled(0).tolist(),
        "spread": spread.tolist(),
        "low": low.tolist(),
        "high": high.tolist(),
        "levels": {column: ["", *shared_levels(cells, subjects)] for column, cells in table.categories.items()},
    }


def _describe_arrays(arrays: Arrays) -> Described:
    table = arrays.coarse()
    numbers = np.ma.masked_invalid(table.numbers)
    spread = numbers.std(axis=0).filled(0)
    spread += 0.1 * np.median(spread)  # the nearly empty corners of a picture must not decide
    training: Described = {"mean": numbers.mean(axis=0).filled(0).tolist(), "spread": spread.tolist()}
    distances = _root_mean_square(_z_scores(table, training))
    training["usual"] = float(np.quantile(distances, _USUAL_QUANTILE))
    if arrays.names:
        training["names"] = list(arrays.names)
    return training


def unusual(visits: Visits, described: dict[str, Described]) -> list[str]:
    """For each visit, names the inputs and columns that are far from the training data. It is "" if none is."""
    flags: dict[str, np.ndarray] = {}
    for name, training in described.items():
        table = visits.inputs[name].coarse()
        if len(table.names) != len(training["mean"]):
            flags[name] = visits.has(name)
        elif isinstance(visits.inputs[name], Arrays):
            distances = _root_mean_square(_z_scores(table, training))
            flags[name] = distances > _FAR_FACTOR * training["usual"]
        else:
            flags |= _unusual_cells(table, training)
    names: list[list[str]] = [[] for _ in range(len(visits))]
    for name, is_far in flags.items():
        for position in np.flatnonzero(is_far):
            names[position].append(name)
    return [", ".join(visit_names) for visit_names in names]


def shifted_columns(table: Columns, found: Described) -> list[str]:
    """The columns whose mean has clearly moved by over a standard deviation, as with another unit or coding."""
    counts = np.isfinite(table.numbers).sum(axis=0)
    divisors = np.maximum(counts, 1)
    # Clipped, so that one wild cell does not pass for a whole column.
    z_scores = np.clip(_z_scores(table, found), -_FAR_FROM_MEAN_SD, _FAR_FROM_MEAN_SD)
    shift = np.abs(z_scores.sum(axis=0)) / divisors
    margin = _SHIFT_ERRORS / np.sqrt(divisors)
    is_shifted = (shift - margin > _SHIFT_SD) & (counts >= _LEAST_SHIFTED_ROWS)
    return [table.names[column] for column in np.flatnonzero(is_shifted)]


def likely_codes(table: Columns, found: Described) -> dict[str, np.ndarray]:
    """For each numeric column, the cells with a usual missing-value code that no training value comes near."""
    is_apart = np.abs(_z_scores(table, found)) > _FAR_FROM_MEAN_SD
    if "low" in found:  # format 1 has no ranges
        # `low` was rounded down by up to a quarter of the spread.
        was_never_negative = np.array(found["low"]) >= -np.array(found["spread"]) / 4
        is_oddly_negative = (table.numbers < -1) & was_never_negative
        is_apart = (is_apart | is_oddly_negative) & _is_out_of_range(table, found)
    # A very low score, such as an MMSE of 8, is a finding.
    is_code = np.isin(table.numbers, USUAL_CODES) & ((table.numbers < 0) | (table.numbers > found["mean"]))
    return dict(zip(table.names, (is_apart & is_code).T, strict=True))


def is_off_by_a_thousand(table: Columns, found: Described) -> dict[str, np.ndarray]:
    """For each numeric column, the cells that are far from the training values, and near once their point is moved."""
    mean, reach = np.array(found["mean"]), _FAR_FROM_MEAN_SD * np.array(found["spread"])
    other_reading = np.where(np.abs(table.numbers) < 1000, table.numbers * 1000, table.numbers / 1000)
    is_off = (np.abs(table.numbers - mean) > reach) & (np.abs(other_reading - mean) <= reach)
    if "low" in found:  # format 1 has no ranges
        is_off &= _is_out_of_range(table, found)
    return dict(zip(table.names, is_off.T, strict=True))


def _unusual_cells(table: Columns, training: Described) -> dict[str, np.ndarray]:
    is_far = np.abs(_z_scores(table, training)) > _FAR_FROM_MEAN_SD
    if "low" in training:  # format 1 has no ranges
        is_far |= _is_out_of_range(table, training)
    flags = dict(zip(table.names, is_far.T, strict=True))
    for column in shifted_columns(table, training):
        del flags[column]
        flags[f"{column} (the whole column)"] = np.isfinite(table[column])
    for column, levels in training["levels"].items():
        flags[column] = ~np.isin(table[column], levels)
    return flags


def _is_out_of_range(table: Columns, training: Described) -> np.ndarray:
    has_range = np.array(training["spread"]) > 0
    return ((table.numbers < training["low"]) | (table.numbers > training["high"])) & has_range


def _z_scores(table: Columns, training: Described) -> np.ndarray:
    """A gap, and any cell of a column without spread, scores 0."""
    spread = np.array(training["spread"])
    return np.nan_to_num((table.numbers - training["mean"]) / np.where(spread > 0, spread, np.inf))


def _root_mean_square(z_scores: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(z_scores).sum(axis=1) / max(1, z_scores.shape[1]))
