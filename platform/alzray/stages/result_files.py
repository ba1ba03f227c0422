"""The CSV and JSON files of a study folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alzray.basics.files import write_json
from alzray.cohort.cohort import Cohort, Exclusion
from alzray.cohort.splits import NONE
from alzray.models.own_code import without_folder
from alzray.store.outputs import Outputs
from alzray.tables.writing import unescaped, write_csv
from alzray.targets.contract import Target
from alzray.targets.predictions import Predictions, is_predicted

if TYPE_CHECKING:
    from alzray.stages.plan import Plan
    from alzray.stages.results import Findings


def write_exclusions(excluded: list[Exclusion], outputs: Outputs) -> None:
    table = pd.DataFrame(map(asdict, excluded), columns=["row", "subject", "input", "reason"])
    write_csv(table, outputs.path("excluded.csv"))
    outputs.finish("excluded.csv")


def write_fold_table(plan: Plan, file: Path) -> None:
    table = plan.fold_table.astype("Int64")
    write_csv(table.mask(table == NONE).reset_index(), file)


def write_results(findings: Findings, outputs: Outputs) -> None:
    cohort = findings.plan.cohort
    write_csv(predictions_table(cohort, findings.scores.models), outputs.path("predictions.csv"))
    write_csv(predictions_table(cohort, findings.scores.controls), outputs.path("controls.csv"))
    if findings.scores.baselines:
        write_csv(predictions_table(cohort, findings.scores.baselines), outputs.path("baselines.csv"))
    write_csv(_out_of_fold_table(findings), outputs.path("oof.csv"))
    write_json(outputs.path("metrics.json"), findings.metrics)
    write_json(outputs.path("choices.json"), _choices(findings))
    outputs.send()


def read_predictions(file: Path, target: Target) -> dict[str, Predictions]:
    """A predictions.csv by model. A visit is known by its subject and its row."""
    table = pd.read_csv(file, dtype=str, keep_default_na=False).astype({"fold": int})
    table["subject"] = unescaped(table["subject"])
    table["visit"] = table["subject"] + "\n" + table["row"]
    by_model = {}
    for model, rows in table.sort_values(["fold", "visit"], kind="stable").groupby("model", sort=False):
        values, decisions = target.read_results(rows)
        by_model[str(model)] = Predictions(
            target=target,
            visits=pd.util.hash_array(rows["visit"].to_numpy(dtype=object)),
            subjects=rows["subject"].to_numpy(dtype=object),
            folds=rows["fold"].to_numpy(),
            labels=target.read_labels(rows),
            values=values,
            decisions=decisions,
        )
    return by_model


def predictions_table(cohort: Cohort, by_model: Mapping[str, Predictions]) -> pd.DataFrame:
    tables = []
    for name, predictions in by_model.items():
        columns = _columns(cohort, name, predictions.visits, predictions.folds, predictions.values)
        columns |= cohort.target.decision_columns(predictions.decisions)
        columns |= cohort.target.gap_columns(predictions.labels, predictions.values, predictions.decisions)
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def _out_of_fold_table(findings: Findings) -> pd.DataFrame:
    plan = findings.plan
    tables = []
    for name in plan.study.all_models:
        for split in plan.splits:
            oof = findings.outcomes[name][split.name].oof
            own = split.among(is_predicted(oof))
            columns = _columns(plan.cohort, name, own.train, split.name, oof[own.train])
            tables.append(pd.DataFrame(columns | {"inner_fold": own.inner}))
    return pd.concat(tables)


def _columns(
    cohort: Cohort, model: str, visits: np.ndarray, fold: np.ndarray | str, values: np.ndarray
) -> dict[str, Any]:
    return {
        "row": cohort.rows[visits],
        "subject": cohort.subjects[visits],
        "model": model,
        "fold": fold,
        **cohort.target.label_columns(cohort.labels[visits]),
        **cohort.target.value_columns(values),
    }


def _choices(findings: Findings) -> dict[str, dict[str, Any]]:
    """All that was chosen or weighed for each model in each outer fold."""
    choices: dict[str, dict[str, Any]] = {}
    for name in findings.plan.study.all_models:
        for split, outcome in findings.outcomes[name].items():
            recipes = [fit.recipe for fit in outcome.refits]
            choices.setdefault(name, {})[split] = {
                findings.plan.target.score.inner_key: outcome.inner_score,
                "chose": outcome.chose,
                "fitted": [{"family": without_folder(recipe.family), "params": recipe.params} for recipe in recipes],
                "members": outcome.members,
                "head": vars(outcome.head),
            }
    return choices
