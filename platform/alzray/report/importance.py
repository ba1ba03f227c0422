"""The report's account of which columns a model relies on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from alzray.cohort.visits import Arrays, Columns, Visits
from alzray.display.blocks import Block
from alzray.display.drawing import bar_figure
from alzray.models.contract import Model
from alzray.models.fits import Fit
from alzray.stages.results import Findings

_MOST_VALUES = 10_000_000  # over all the swapped copies of the rows
_MOST_ROWS = 100
_SHOWN = 15


def importance_blocks(findings: Findings) -> Iterator[Block]:
    visits = findings.fitting.data.visits
    word = findings.plan.target.value_word
    for name in findings.fitted_models:
        fits = findings.outcomes[name][findings.plan.registered_split].refits
        if fits[0].is_network or not _has_named_columns(fits[0], visits):
            continue
        rows = _sampled_rows(fits[0], visits)
        tables = {used: _as_columns(visits.inputs[used].take(rows)) for used in fits[0].recipe.reads}
        effects = _effects([fit.model() for fit in fits], tables)
        note = (
            f"How far the registered model's {word} moves when one column is swapped between visits. "
            "It shows reliance, not cause."
        )
        yield Block(f"What {name} relies on", bar_figure(effects, f"Mean change in {word}, before calibration"), note)


def _has_named_columns(fit: Fit, visits: Visits) -> bool:
    for used in fit.recipe.inputs:
        values = visits.inputs[used]
        if isinstance(values, Arrays) and not values.names:
            return False
    return True


def _sampled_rows(fit: Fit, visits: Visits) -> np.ndarray:
    inputs = [visits.inputs[used] for used in fit.recipe.inputs]
    width = sum(values.width if isinstance(values, Columns) else len(values.names) for values in inputs)
    count = min(_MOST_ROWS, max(2, _MOST_VALUES // width**2))
    return np.random.default_rng(0).permutation(fit.train)[:count]


def _as_columns(values: Columns | Arrays) -> Columns:
    if isinstance(values, Columns):
        return values
    return Columns(list(values.names), np.array([values[row][0] for row in range(len(values))], dtype=float))


def _effects(models: list[Model], tables: dict[str, Columns]) -> dict[str, float]:
    """The rows are predicted as they are, and then once for each column, with that column moved down by a row."""
    rows = len(next(iter(tables.values())))
    columns = [(used, column) for used in models[0].recipe.inputs for column in tables[used].filled()]
    repeated = np.tile(np.arange(rows), len(columns) + 1)
    copies = {used: table.take(repeated) for used, table in tables.items()}
    for copy, (used, column) in enumerate(columns, start=1):
        copies[used][column][copy * rows : (copy + 1) * rows] = np.roll(tables[used][column], 1)
    values = np.mean([model.predict(Visits(dict(copies))) for model in models], axis=0)
    unchanged, *changed = values.reshape(len(columns) + 1, rows, -1)
    changes = np.array([models[0].recipe.target.distances(unchanged, own).mean() for own in changed])
    return {columns[position][1]: float(changes[position]) for position in np.argsort(-changes)[:_SHOWN]}
