"""The report's account of which columns a model relies on, and how steadily over the folds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from alzray.display.blocks import Block
from alzray.display.cells import Cell
from alzray.display.drawing import bars, panels
from alzray.stages.results import Findings
from alzray.tables.writing import write_csv

_SHOWN = 15
_CLEAR_DIRECTION = 0.3  # a weaker correlation is mixed, as when both extremes raise the prediction


def importance_blocks(findings: Findings) -> Iterator[Block]:
    for name in findings.fitted_models:
        facts = {split: [fit.facts() for fit in own.refits] for split, own in findings.outcomes[name].items()}
        if "effects" not in facts[findings.plan.registered_split][0]:
            continue
        importances = _by_fold(facts, "importance")
        if findings.plan.registered_split in importances:
            yield _importances(findings, name, importances, _by_fold(facts, "direction"))
        coefficients = _by_fold(facts, "coefficient")
        if findings.plan.registered_split in coefficients:
            yield _coefficients(findings, name, coefficients)


def _by_fold(facts: dict[str, list[dict]], measure: str) -> pd.DataFrame:
    """A row for each column, and a column for each fold. A search's averaged models count only if all have it."""
    by_fold = {}
    for split, refits in facts.items():
        found = [own["effects"][measure] for own in refits]
        if all(found):
            by_fold[split] = pd.DataFrame(found).mean()
    return pd.DataFrame(by_fold)


def _importances(findings: Findings, name: str, importance: pd.DataFrame, direction: pd.DataFrame) -> Block:
    target = findings.plan.target
    direction = direction.reindex(index=importance.index, columns=importance.columns)
    table = _summary(importance, "importance", findings.plan.registered_split, signs=direction)
    table.insert(2, "direction", [_in_words(own) for own in direction[findings.plan.registered_split]])
    table = table.sort_values("importance", ascending=False, kind="stable")

    shown = table.head(_SHOWN)
    titles = [
        f"{column} ({way})" if way else column for column, way in zip(shown["column"], shown["direction"], strict=True)
    ]
    figure, (plot,) = panels(1, width=7, height=0.7 + 0.25 * len(shown))
    bars(
        plot,
        dict(zip(titles, shown["importance"], strict=True)),
        f"Mean change in {target.value_word}, before calibration",
    )
    plot.hlines(range(len(shown)), shown["lowest"], shown["highest"], color="black", linewidth=1)
    file = f"tables/{name}-importances.csv"
    with_range = ", with the range over the folds' models" if importance.shape[1] > 1 else ""
    note = (
        f"How far the registered model's {target.value_word} moves when one column is swapped between visits"
        f"{with_range}. A column is up if more of it speaks for {target.higher_means}. "
        f"This shows reliance, not cause. The table's file has every column."
    )
    return Block(f"What {name} relies on", figure, note, {file: partial(write_csv, table)})


def _coefficients(findings: Findings, name: str, coefficients: pd.DataFrame) -> Block:
    table = _summary(coefficients, "coefficient", findings.plan.registered_split, signs=coefficients)
    table = table.sort_values("coefficient", key=np.abs, ascending=False, kind="stable")
    shown = pd.DataFrame(
        {
            "Column": table["column"],
            "Coefficient": [f"{own:+.3g}" for own in table["coefficient"]],
            "Over the folds": [
                Cell(f"{low:+.3g} to {high:+.3g}", low, {"to": high})
                for low, high in zip(table["lowest"], table["highest"], strict=True)
            ],
            "Folds with this sign": [
                Cell(f"{count:.0f} of {folds}", count, {"of": folds})
                for count, folds in zip(table["folds_with_this_sign"], table["folds"], strict=True)
            ],
        }
    )
    if coefficients.shape[1] == 1:  # the registered model would only agree with itself
        shown = shown[["Column", "Coefficient"]]
    file = f"tables/{name}-coefficients.csv"
    note = (
        f"The registered model's, for one standard deviation more and before calibration. A positive one speaks for "
        f"{findings.plan.target.higher_means}. The penalty shrinks them all, and related columns share one effect. "
        "The second file has every column."
    )
    return Block(f"Largest coefficients of {name}", shown.head(_SHOWN), note, {file: partial(write_csv, table)})


def _summary(by_fold: pd.DataFrame, measure: str, registered: str, signs: pd.DataFrame) -> pd.DataFrame:
    """The registered model's value, and those of the models that were tested."""
    tested: Sequence[str] = [split for split in by_fold if split != registered] or [registered]
    agrees = np.sign(signs[tested]).eq(np.sign(signs[registered]), axis=0).sum(axis=1)
    columns = {
        measure: by_fold[registered].fillna(0),
        "lowest": by_fold[tested].fillna(0).min(axis=1),
        "highest": by_fold[tested].fillna(0).max(axis=1),
        "folds_with_this_sign": agrees.where(signs.notna().any(axis=1)),
        "folds": len(tested),
    }
    return pd.DataFrame(columns).join(by_fold[tested].add_prefix("fold_")).rename_axis("column").reset_index()


def _in_words(direction: float) -> str:
    """A category, or a column that the model does not use, has none."""
    if np.isnan(direction) or direction == 0:
        return ""
    if abs(direction) < _CLEAR_DIRECTION:
        return "mixed"
    return "up" if direction > 0 else "down"
