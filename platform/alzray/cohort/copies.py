"""Rows that were entered twice, as when a table is pasted under itself."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from alzray.cohort.people import OR_DECLARE
from alzray.tables.table import Table

_RAREST_VALUES = 7


def rows_entered_twice(table: Table, subjects: np.ndarray, columns: Sequence[str]) -> list[str]:
    """Finds different subjects with equal `columns`, where that is more than a coincidence."""
    numbers = pd.DataFrame({column: table.numbers_where_possible(column) for column in columns})
    if not numbers.duplicated().any():  # the usual case, found without spelling out every cell
        return []
    values = pd.DataFrame({column: table.categories(column) for column in columns}, dtype=object)
    values = values[~values.assign(**{" subject": subjects}).duplicated()]
    pattern = values.groupby(list(values.columns), sort=False).ngroup()
    copies = pattern.map(counts := pattern.value_counts())
    repeats = values[(copies > 1) & ~pattern.duplicated()]
    if repeats.empty:
        return []
    from scipy.special import gammainc

    shares = np.array([_chance_of_a_twin(values[column], copies)[repeats.index] for column in columns])
    # Columns go together, and one may be computed from another. So only every second of a row's rarest values counts.
    coincidences = np.sort(shares, axis=0)[:_RAREST_VALUES:2].prod(axis=0) * len(values) ** 2 / 2
    found, expected = np.arange(1, len(repeats) + 1), np.sort(coincidences)
    is_unlikely = ((found > 10 * expected) & (gammainc(found, expected) < 1e-4)).any()  # Poisson's tail
    is_pasted = len(counts) >= 15 and (math.gcd(*counts) > 1 or (counts == 2).mean() > 0.8)
    if not is_unlikely and not is_pasted:
        return []
    first, second = pattern.index[pattern == pattern[repeats.index[coincidences.argmin()]]][:2]
    return [
        f"{len(repeats)} of the rows stand more than once, under different subjects, such as {table.places[first]} and "
        f"{table.places[second]}. Remove the copies, or one person is both trained on and tested. {OR_DECLARE}"
    ]


def _chance_of_a_twin(cells: pd.Series, copies: pd.Series) -> pd.Series:
    """For each cell, the chance that another row has its value. `copies` counts the rows that are equal throughout."""
    counts = cells.map(cells.value_counts())
    chance = (counts - 1) / len(cells)
    numbers = np.unique(pd.to_numeric(cells, errors="coerce").dropna())
    if len(numbers) < max(10, len(cells) / 3):
        return chance
    # A value of a fine measure, which only the copies have, is as rare as its last digit makes it.
    finest = np.diff(numbers).min() / (3.5 * numbers.std())
    return chance.mask((counts == copies) & (cells != ""), np.minimum(chance, finest))
