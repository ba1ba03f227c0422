"""The CSV files of a study folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alzray.cohort.cohort import Cohort, Exclusion
from alzray.cohort.splits import NONE
from alzray.evaluation.intervals import Predictions
from alzray.inputs.prepare import Prepared
from alzray.models.own_code import without_folder
from alzray.stages.controls import PREFIX
from alzray.stages.outcomes import Outcomes
from alzray.stages.plan import Plan
from alzray.store.addresses import refreshed
from alzray.tables.files import unescaped, write_csv


def exclusions(cohort: Cohort, prepared: Prepared) -> list[Exclusion]:
    failed = [
        Exclusion(int(row), subject, name, item.problem)
        for name, items in prepared.items.items()
        for row, subject, item in zip(cohort.rows, cohort.subjects, items, strict=True)
        if item.problem
    ]
    return sorted([*cohort.excluded, *failed], key=lambda exclusion: exclusion.row)


def write_exclusions(excluded: list[Exclusion], folder: Path) -> None:
    write_csv(
        pd.DataFrame(map(asdict, excluded), columns=["row", "subject", "input", "reason"]), folder / "excluded.csv"
    )


def write_fold_table(plan: Plan, folder: Path) -> None:
    table = plan.fold_table.astype("Int64")
    write_csv(table.mask(table == NONE).reset_index(), folder / "folds.csv")


def write_predictions(cohort: Cohort, predictions: Mapping[str, Predictions], folder: Path) -> None:
    tables: dict[bool, list[pd.DataFrame]] = {False: [], True: []}
    for name, found in predictions.items():
        table = _rows(cohort, name.removeprefix(PREFIX), found.visits, found.folds, found.probabilities)
        tables[name.startswith(PREFIX)].append(table.assign(predicted=np.array(cohort.classes)[found.predicted]))
    write_csv(pd.concat(tables[False]), folder / "predictions.csv")
    write_csv(pd.concat(tables[True]), folder / "controls.csv")


def write_oof(plan: Plan, outcomes: Outcomes, folder: Path) -> None:
    tables = []
    for name in plan.study.all_models:
        for split in plan.splits:
            oof = outcomes[name][split.name].oof
            own = split.among(np.isfinite(oof[:, 0]))
            tables.append(_rows(plan.cohort, name, own.train, split.name, oof[own.train]).assign(inner_fold=own.inner))
    write_csv(pd.concat(tables), folder / "oof.csv")


def read_predictions(file: Path) -> dict[str, Predictions]:
    """A predictions.csv by model. A visit is known by its subject and row."""
    table = pd.read_csv(
        refreshed(file),
        dtype=dict.fromkeys(("subject", "model", "label", "predicted"), str),
        keep_default_na=False,
    )
    columns = [column for column in table if column.startswith("p_")]
    classes = pd.Index([column.removeprefix("p_") for column in columns])
    table["subject"] = unescaped(table["subject"])
    table["visit"] = table["subject"] + "\n" + table["row"].astype(str)
    return {
        str(model): Predictions(
            pd.util.hash_array(rows["visit"].to_numpy(dtype=object)),
            rows["subject"].to_numpy(dtype=object),
            rows["fold"].to_numpy(),
            classes.get_indexer(unescaped(rows["label"])),
            rows[columns].to_numpy(),
            classes.get_indexer(unescaped(rows["predicted"])),
        )
        for model, rows in table.sort_values(["fold", "visit"], kind="stable").groupby("model", sort=False)
    }


def _rows(
    cohort: Cohort, model: str, visits: np.ndarray, fold: np.ndarray | str, probabilities: np.ndarray
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "row": cohort.rows[visits],
            "subject": cohort.subjects[visits],
            "model": model,
            "fold": fold,
            "label": np.array(cohort.classes)[cohort.labels[visits]],
            **{f"p_{name}": column for name, column in zip(cohort.classes, probabilities.T, strict=True)},
        }
    )


def choices(outcomes: Outcomes) -> dict[str, dict[str, Any]]:
    """All that was chosen or weighed for each model in each outer fold."""
    return {
        name: {
            split: {
                "inner_auc": outcome.inner_auc,
                "chose": outcome.chose,
                "fitted": [
                    {"family": without_folder(fit.recipe.family), "params": fit.recipe.params} for fit in outcome.refits
                ],
                "members": outcome.members,
                "head": asdict(outcome.head),
            }
            for split, outcome in by_split.items()
        }
        for name, by_split in outcomes.items()
        if not name.startswith(PREFIX)
    }
