"""Rows that were entered twice, as when a table is pasted under itself."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from alzray.cohort.people import OR_DECLARE
from alzray.tables.table import Table

_RAREST_VALUES = 7
# Repeated rows are no coincidence if there are this many times more than expected, and that is this unlikely.
_TIMES_EXPECTED = 10
_LARGEST_P_VALUE = 1e-4
# A table was pasted twice if it has this many distinct rows, and over this share of them stand exactly twice.
_LEAST_PASTED_ROWS = 15
_PASTED_SHARE = 0.8
_LEAST_FINE_VALUES = 10
_TWIN_SPAN_SD = 3.5  # two normal values, rounded to a small step, are equal with the chance step / (3.5 SD)


def rows_entered_twice(table: Table, subjects: np.ndarray, columns: Sequence[str]) -> list[str]:
    """Finds different subjects with equal `columns`, where that is more than a coincidence."""
    numbers = pd.DataFrame({column: table.numbers_where_possible(column) for column in columns})
    if not numbers.duplicated().any():  # the usual case, found without spelling out every cell
        return []
    values = pd.DataFrame({column: table.categories(column) for column in columns}, dtype=object)
    values = values[~values.assign(**{" subject": subjects}).duplicated()]  # a subject may repeat their own row
    pattern = values.groupby(list(values.columns), sort=False).ngroup()  # equal rows get the same number
    pattern_counts = pattern.value_counts()
    copies = pattern.map(pattern_counts)
    repeats = values.index[(copies > 1) & ~pattern.duplicated()]  # the first row of each repeated pattern
    if repeats.empty:
        return []

    coincidences = _expected_coincidences(values, columns, copies, repeats)
    if not _is_unlikely(coincidences) and not _is_pasted(pattern_counts):
        return []
    least_likely = repeats[coincidences.argmin()]
    first, second = pattern.index[pattern == pattern[least_likely]][:2]
    return [
        f"{len(repeats)} of the rows stand more than once, under different subjects, such as {table.places[first]} and "
        f"{table.places[second]}. Remove the copies, or one person is both trained on and tested. {OR_DECLARE}"
    ]


def _expected_coincidences(
    values: pd.DataFrame, columns: Sequence[str], copies: pd.Series, repeats: pd.Index
) -> np.ndarray:
    """For each repeated row, how many pairs of rows would be equal by chance if all were as rare as it."""
    chances = np.array([_chance_of_a_twin(values[column], copies)[repeats] for column in columns])
    # Columns go together, and one may be computed from another. So only every second of a row's rarest values counts.
    counted = np.sort(chances, axis=0)[:_RAREST_VALUES:2]
    return counted.prod(axis=0) * len(values) ** 2 / 2


def _is_unlikely(coincidences: np.ndarray) -> bool:
    """Whether, at some level of rarity, far more rows are repeated than chance would give."""
    from scipy.special import gammainc

    expected = np.sort(coincidences)
    found = np.arange(1, len(expected) + 1)
    p_values = gammainc(found, expected)  # the Poisson chance of `found` or more
    return bool(((found > _TIMES_EXPECTED * expected) & (p_values < _LARGEST_P_VALUE)).any())


def _is_pasted(pattern_counts: pd.Series) -> bool:
    """Whether the whole table, or nearly all of it, stands more than once."""
    if len(pattern_counts) < _LEAST_PASTED_ROWS:
        return False
    return math.gcd(*pattern_counts) > 1 or (pattern_counts == 2).mean() > _PASTED_SHARE


def _chance_of_a_twin(cells: pd.Series, copies: pd.Series) -> pd.Series:
    """For each cell, the chance that another row has its value. `copies` counts the rows that are equal throughout."""
    counts = cells.map(cells.value_counts())
    chance = (counts - 1) / len(cells)
    numbers = np.unique(pd.to_numeric(cells, errors="coerce").dropna())
    is_fine_measure = len(numbers) >= max(_LEAST_FINE_VALUES, len(cells) / 3)
    if not is_fine_measure:
        return chance
    # A value of a fine measure, which only the copies have, is as rare as its last digit makes it.
    step = np.diff(numbers).min()
    chance_by_step = step / (_TWIN_SPAN_SD * numbers.std())
    only_in_copies = (counts == copies) & (cells != "")
    return chance.mask(only_in_copies, np.minimum(chance, chance_by_step))
