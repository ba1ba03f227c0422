"""Whether visits are like those that a model learnt from."""

from __future__ import annotations

from typing import Any

import numpy as np

from alzray.cohort.anonymity import is_shared, medians, shared_levels
from alzray.cohort.visits import Arrays, Columns, Visits
from alzray.tables.codes import USUAL_CODES

_FAR_FROM_MEAN_SD = 5.0
_FAR_FACTOR = 2.0  # times the root mean square z-score that 99% of the training visits stay under
_SHIFT_SD, _SHIFT_ERRORS, _LEAST_SHIFTED_ROWS = 1.0, 3.0, 5

Described = dict[str, Any]


def describe_training(visits: Visits, subjects: np.ndarray) -> dict[str, Described]:
    """Per input: means, spreads, ranges and categories of the training visits. Nothing in it is one person's."""
    return {
        name: _describe_arrays(values) if isinstance(values, Arrays) else describe_table(values, subjects)
        for name, values in visits.inputs.items()
    }


def describe_table(table: Columns, subjects: np.ndarray) -> Described:
    is_known = is_shared(table.numbers, medians(table.numbers), subjects)
    numbers = np.ma.masked_invalid(np.where(is_known, table.numbers, np.nan))
    spread = numbers.std(axis=0).filled(0)
    # The ends of a range are two people's own values, so they are rounded outwards, by up to a quarter of the spread.
    step = 2.0 ** np.floor(np.log2(np.where(spread > 0, spread, 4) / 4))
    return {
        "mean": numbers.mean(axis=0).filled(0).tolist(),
        "spread": spread.tolist(),
        "low": ((np.ceil(numbers.min(axis=0).filled(0) / step) - 1) * step).tolist(),
        "high": ((np.floor(numbers.max(axis=0).filled(0) / step) + 1) * step).tolist(),
        "levels": {column: ["", *shared_levels(cells, subjects)] for column, cells in table.categories.items()},
    }


def _describe_arrays(arrays: Arrays) -> Described:
    table = arrays.coarse()
    numbers = np.ma.masked_invalid(table.numbers)
    spread = numbers.std(axis=0).filled(0)
    spread += 0.1 * np.median(spread)  # the nearly empty corners of a picture must not decide
    found = {"mean": numbers.mean(axis=0).filled(0).tolist(), "spread": spread.tolist()}
    return found | {"usual": float(np.quantile(_typical(_z(table, found)), 0.99))}


def unusual(visits: Visits, described: dict[str, Described]) -> list[str]:
    """For each visit, what is far from the training data, or ""."""
    flags: dict[str, np.ndarray] = {}
    for name, found in described.items():
        table = visits.inputs[name].coarse()
        if len(table.names) != len(found["mean"]):
            flags[name] = visits.has(name)
        elif isinstance(visits.inputs[name], Arrays):
            flags[name] = _typical(_z(table, found)) > _FAR_FACTOR * found["usual"]
        else:
            flags |= _unusual_cells(table, found)
    flags = {what: is_far for what, is_far in flags.items() if is_far.any()}
    return [", ".join(what for what, is_far in flags.items() if is_far[position]) for position in range(len(visits))]


def shifted_columns(table: Columns, found: Described) -> list[str]:
    """The columns whose mean has clearly moved by over a standard deviation, as with another unit or coding."""
    counts = np.isfinite(table.numbers).sum(axis=0)
    z = np.clip(_z(table, found), -_FAR_FROM_MEAN_SD, _FAR_FROM_MEAN_SD)  # one wild cell is not a whole column
    shift = np.abs(z.sum(axis=0)) / np.maximum(counts, 1) - _SHIFT_ERRORS / np.sqrt(np.maximum(counts, 1))
    return [table.names[at] for at in np.flatnonzero((shift > _SHIFT_SD) & (counts >= _LEAST_SHIFTED_ROWS))]


def likely_codes(table: Columns, found: Described) -> dict[str, np.ndarray]:
    """For each numeric column, the cells with a usual missing-value code that no training value comes near."""
    is_apart = np.abs(_z(table, found)) > _FAR_FROM_MEAN_SD
    if "low" in found:
        is_negative = (table.numbers < -1) & (np.array(found["low"]) >= -np.array(found["spread"]) / 4)
        is_apart = (is_apart | is_negative) & _is_out_of_range(table, found)
    # A very low score, such as an MMSE of 8, is a finding.
    is_code = np.isin(table.numbers, USUAL_CODES) & ((table.numbers < 0) | (table.numbers > found["mean"]))
    return dict(zip(table.names, (is_apart & is_code).T, strict=True))


def _unusual_cells(table: Columns, found: Described) -> dict[str, np.ndarray]:
    is_far = np.abs(_z(table, found)) > _FAR_FROM_MEAN_SD
    if "low" in found:  # format 1 has no ranges
        is_far |= _is_out_of_range(table, found)
    flags = dict(zip(table.names, is_far.T, strict=True))
    for column in shifted_columns(table, found):
        del flags[column]
        flags[f"{column} (the whole column)"] = np.isfinite(table[column])
    return flags | {column: ~np.isin(table[column], levels) for column, levels in found["levels"].items()}


def _is_out_of_range(table: Columns, found: Described) -> np.ndarray:
    return ((table.numbers < found["low"]) | (table.numbers > found["high"])) & (np.array(found["spread"]) > 0)


def _z(table: Columns, found: Described) -> np.ndarray:
    spread = np.array(found["spread"])
    return np.nan_to_num((table.numbers - found["mean"]) / np.where(spread > 0, spread, np.inf))


def _typical(z: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(z).sum(axis=1) / max(1, z.shape[1]))
