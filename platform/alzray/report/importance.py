"""The report's account of which columns a model relies on."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from alzray.cohort.visits import Arrays, Columns, Visits
from alzray.models.contract import Model
from alzray.report.drawing import bar_figure
from alzray.report.pages import Block
from alzray.stages.results import Findings

_MOST_VALUES = 10_000_000  # over all the swapped copies of the rows
_MOST_ROWS, _SHOWN = 100, 15


def importance_blocks(findings: Findings) -> Iterator[Block]:
    last = findings.plan.splits[-1].name
    for name in findings.fitted_models:
        fits = findings.outcomes[name][last].refits
        recipe, visits = fits[0].recipe, findings.prepared.visits
        values = [visits.inputs[used] for used in recipe.inputs]
        if (
            "curve" not in fits[0].facts()
            and all(isinstance(v, Columns) or v.names for v in values)
            and not any("." in used for used in recipe.inputs)
        ):
            width = sum(len(v.filled()) if isinstance(v, Columns) else len(v.names) for v in values)
            rows = np.random.default_rng(0).permutation(fits[0].train)[
                : min(_MOST_ROWS, max(2, _MOST_VALUES // width**2))
            ]
            tables = {used: _as_columns(visits.inputs[used].take(rows)) for used in recipe.reads}
            effects = _effects([fit.model() for fit in fits], tables)
            note = (
                "How far the registered model's probabilities move when one column is swapped between visits. "
                "It shows reliance, not cause."
            )
            yield Block(
                f"What {name} relies on", bar_figure(effects, "Mean change in probability, before calibration"), note
            )


def _as_columns(values: Columns | Arrays) -> Columns:
    if isinstance(values, Columns):
        return values
    return Columns(list(values.names), np.array([values[row][0] for row in range(len(values))], dtype=float))


def _effects(models: list[Model], tables: dict[str, Columns]) -> dict[str, float]:
    rows = len(next(iter(tables.values())))
    columns = [(used, column) for used in models[0].recipe.inputs for column in tables[used].filled()]
    copies = {used: table.take(np.tile(np.arange(rows), len(columns) + 1)) for used, table in tables.items()}
    for position, (used, column) in enumerate(columns, start=1):
        copies[used][column][position * rows : (position + 1) * rows] = np.roll(tables[used][column], 1)
    predicted = np.mean([model.predict(Visits(dict(copies))) for model in models], axis=0).reshape(
        len(columns) + 1, rows, -1
    )
    changes = np.abs(predicted[1:] - predicted[0]).sum(axis=2).mean(axis=1) / 2
    return {columns[position][1]: float(changes[position]) for position in np.argsort(-changes)[:_SHOWN]}
