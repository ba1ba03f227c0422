"""Which named columns a fitted model relies on, and in which direction."""

from __future__ import annotations

import numpy as np

from alzray.cohort.visits import Arrays, Columns, Visits
from alzray.models.contract import Model

_MOST_VALUES = 2_000_000  # over all the swapped copies of the rows
_MOST_ROWS = 100

Effects = dict[str, dict[str, float]]  # by measure, and then by column


def has_named_columns(inputs: tuple[str, ...], visits: Visits) -> bool:
    return all(visits.inputs[used].names or isinstance(visits.inputs[used], Columns) for used in inputs)


def effects(model: Model, training: Visits) -> Effects:
    """Some training rows are predicted as they are, and then once for each column, with it moved down by a row.

    `importance` is how far that moves the prediction. `direction` is the correlation of the two changes.
    """
    rows = _sampled_rows(model, training)
    tables = {used: _as_columns(training.inputs[used].take(rows)) for used in model.recipe.reads}
    columns = [(used, column) for used in model.recipe.inputs for column in tables[used].filled()]
    repeated = np.tile(np.arange(len(rows)), len(columns) + 1)
    copies = {used: table.take(repeated) for used, table in tables.items()}
    for copy, (used, column) in enumerate(columns, start=1):
        copies[used][column][copy * len(rows) : (copy + 1) * len(rows)] = np.roll(tables[used][column], 1)
    unchanged, *changed = model.predict(Visits(dict(copies))).reshape(len(columns) + 1, len(rows), -1)

    found: Effects = {"importance": {}, "direction": {}, "coefficient": model.coefficients(training)}
    for (used, column), own in zip(columns, changed, strict=True):
        found["importance"][column] = float(model.recipe.target.distances(unchanged, own).mean())
        cells = tables[used][column]
        if cells.dtype != object:
            found["direction"][column] = _cosine(np.nan_to_num(np.roll(cells, 1) - cells), (own - unchanged)[:, -1])
    return found


def _sampled_rows(model: Model, training: Visits) -> np.ndarray:
    inputs = [training.inputs[used] for used in model.recipe.inputs]
    width = sum(values.width if isinstance(values, Columns) else len(values.names) for values in inputs)
    count = min(_MOST_ROWS, max(2, _MOST_VALUES // width**2))
    return np.random.default_rng(0).permutation(len(training))[:count]


def _as_columns(values: Columns | Arrays) -> Columns:
    if isinstance(values, Columns):
        return values
    return Columns(list(values.names), np.array([values[row][0] for row in range(len(values))], dtype=float))


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    length = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / length) if length else 0.0
