"""Which named columns a fitted model relies on, and in which direction."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from alzray.cohort.visits import Arrays, Columns, Texts, Visits
from alzray.models.catalogue import is_classic
from alzray.models.contract import Model, Recipe
from alzray.models.encoder import distinct_names

_MOST_VALUES = 2_000_000  # in the swapped copies of the rows that are predicted at once
_MOST_ROWS = 100
_FEWEST_ROWS = 30  # most rows lack any one word, or a rare gene
_MOST_COLUMNS = 2500  # the work grows with their square

Effects = dict[str, dict[str, float]]  # by measure, and then by column


def has_named_columns(recipe: Recipe, visits: Visits) -> bool:
    def has_names(values: Columns | Arrays) -> bool:
        if isinstance(values, Texts):
            return is_classic(recipe.family)  # it has a vocabulary
        return isinstance(values, Columns) or bool(values.names)

    return all(has_names(visits.inputs[used]) for used in recipe.inputs)


def effects(model: Model, training: Visits) -> Effects:
    """Some training rows are predicted as they are, and then once for each column, with it moved down by a row.

    `importance` is how far that moves the prediction. `direction` is the correlation of the two changes.
    """
    shuffled = np.random.default_rng(0).permutation(len(training))[:_MOST_ROWS]
    tables = {used: _as_columns(model, used, training.inputs[used].take(shuffled)) for used in model.recipe.reads}
    columns = [(used, column) for used in model.recipe.inputs for column in tables[used].filled()]
    width = max(len(columns), 1)
    rows = np.arange(min(len(shuffled), max(_FEWEST_ROWS, _MOST_VALUES // width**2)))
    tables = {used: table.take(rows) for used, table in tables.items()}

    found: Effects = {"importance": {}, "direction": {}, "coefficient": model.coefficients(training)}
    if len(columns) > _MOST_COLUMNS:
        return found
    names = dict(zip(columns, distinct_names(columns), strict=True))
    answering = model.for_training_rows()
    for group in itertools.batched(columns, max(1, _MOST_VALUES // (width * len(rows)))):
        unchanged, *changed = _with_each_moved(answering, tables, group, rows)
        for (used, column), own in zip(group, changed, strict=True):
            found["importance"][names[used, column]] = float(model.recipe.target.distances(unchanged, own).mean())
            cells = tables[used][column]
            if cells.dtype != object:
                change = np.nan_to_num(np.roll(cells, 1) - cells)
                found["direction"][names[used, column]] = _cosine(change, (own - unchanged)[:, -1])
    return found


def _with_each_moved(
    model: Model, tables: dict[str, Columns], columns: Sequence[tuple[str, str]], rows: np.ndarray
) -> np.ndarray:
    """The predictions as (1 + columns, rows, outputs)."""
    copies = {used: table.take(np.tile(rows, len(columns) + 1)) for used, table in tables.items()}
    for copy, (used, column) in enumerate(columns, start=1):
        copies[used][column][copy * len(rows) : (copy + 1) * len(rows)] = np.roll(tables[used][column], 1)
    return model.predict(Visits(dict(copies))).reshape(len(columns) + 1, len(rows), -1)


def _as_columns(model: Model, name: str, values: Columns | Arrays) -> Columns:
    if isinstance(values, Columns):
        return values
    if isinstance(values, Texts):
        return model.vocabularies[name].weights(values)
    return Columns(list(values.names), np.array([values[row][0] for row in range(len(values))], dtype=float))


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    length = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / length) if length else 0.0
