"""The report of a frozen model on an outside cohort."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alzray import __version__
from alzray.basics.errors import counted
from alzray.cohort.cohort import Cohort
from alzray.cohort.covariates import Covariates
from alzray.cohort.visits import Columns
from alzray.display.blocks import Block
from alzray.display.cells import Cell, estimate_cell
from alzray.display.summary import Summary, Trust
from alzray.display.words import interval
from alzray.evaluation.characteristics import characteristics, mean_and_spread, mean_title
from alzray.evaluation.familiarity import shifted_columns
from alzray.evaluation.intervals import is_above
from alzray.report.cautions import shift_warning
from alzray.report.page import write_blocks
from alzray.report.subgroups import subgroup_blocks
from alzray.store.outputs import Outputs
from alzray.tables.codes import far_codes, without_codes
from alzray.targets.contract import HeldOut
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import DRAWS

_MOST_UNSHIFTED_COLUMNS = 30
_PREVALENCE = 0.1
_VERDICTS = {
    Trust.SOUND: "The model beats chance in this cohort",
    Trust.WITH_CAUTIONS: "The model beats chance in this cohort, with cautions",
    Trust.NOT_SHOWN: "The model is not shown to work in this cohort",
}


@dataclass(frozen=True)
class OutsideResults:
    model: str
    file: str
    cohort: Cohort
    predictions: Predictions
    tables: dict[str, Columns]  # the model's table inputs in this cohort
    training: dict[str, Any]  # what the model knows of its own cohort
    metrics: dict[str, Any]  # as in metrics.json
    cautions: list[str]

    @property
    def estimates(self) -> dict[str, Any]:
        return dict(self.metrics["models"][self.model])

    def summary(self) -> Summary:
        target = self.cohort.target
        score = target.score
        subjects = counted(len(set(self.predictions.subjects)), "subject")
        reached = interval(self.estimates[score.key], decimals=2)
        result = [
            f"It reached {score.title} {reached}, where {score.chance:g} is chance.",
            target.in_plain_counts(self.predictions, self.estimates),
        ]
        if "held_out" in self.training:
            result.append(f"In its own study it had {interval(self.training['held_out'][score.key], decimals=2)}.")
        unmet = [own.caution for own in target.requirements(self.estimates) if not own.is_met]
        points = {
            "Task": f"The model {self.model} was to {target.task}, in {subjects} of {self.file}.",
            "Result": " ".join([*result, *unmet]),
        }
        cautions = list(self.cautions)
        if self.metrics["shifted_columns"]:
            cautions.append(shift_warning(self.file, self.metrics["shifted_columns"]))
        if not self.training.get("beats_controls", True):  # earlier formats do not say
            cautions.append("In its own study it did not pass the checks against chance and shortcuts.")
        if unmet or not is_above(self.estimates[score.key], score.chance):
            return Summary(Trust.NOT_SHOWN, points, cautions, _VERDICTS)
        return Summary(Trust.WITH_CAUTIONS if cautions else Trust.SOUND, points, cautions, _VERDICTS)


def covariates_in(cohort: Cohort, training: dict[str, Any]) -> dict[str, np.ndarray]:
    """Those of the model's study that this cohort has. Models of formats 1 and 2 name none."""
    covariates = Covariates.parse(training.get("covariates", {}))
    codes = {column: own for column, own in training.get("covariate_codes", {}).items() if cohort.table.has(column)}
    table = without_codes(cohort.table, codes)
    for column in covariates.numeric_columns(table):  # "90+" or 999 leaves only its own visit without a subgroup
        numbers = table.numbers_where_possible(column)
        is_code = np.isin(numbers, far_codes(numbers, is_real=np.zeros(len(table), dtype=bool)))
        table = table.emptied({column: table.words(column) | is_code})
    roles = covariates.roles_beside(cohort.target.outcome_columns())
    return {role: own for role, own in covariates.values(table).items() if role in roles}


def all_shifted(tables: dict[str, Columns], training: dict[str, Any]) -> list[str]:
    shifted = [column for name, own in tables.items() for column in shifted_columns(own, training["inputs"][name])]
    return list(dict.fromkeys(shifted))


def write_outside_report(results: OutsideResults, outputs: Outputs) -> None:
    target = results.cohort.target
    held_out = HeldOut({results.model: results.predictions}, results.metrics, _PREVALENCE)
    covariates = covariates_in(results.cohort, results.training)

    def performance() -> Iterator[Block]:
        yield _metrics(results)
        yield from subgroup_blocks(results.model, results.predictions, covariates)
        yield from target.report_blocks(held_out)

    methods = [
        f"The model {results.model} was applied as it was registered, without any refitting or recalibration, to "
        f"{len(results.cohort)} visits of {results.file}, and answered {len(results.predictions)} of them.",
        target.described(results.cohort.labels),
        f"The 95% intervals come from {DRAWS} resamples of subjects. The software was alzray {__version__}.",
    ]
    sections = {"Results": performance(), "The two cohorts": _side_by_side(results, covariates)}
    sections["Methods"] = iter([Block("Validation", " ".join(methods))])
    write_blocks(outputs, f"{results.model} on {results.file}", results.summary(), [], sections)


def _metrics(results: OutsideResults) -> Block:
    rows = []
    for key, title in results.cohort.target.metric_titles.items():
        row = {"Metric": title, "This cohort": estimate_cell(results.estimates[key])}
        if key in results.training.get("held_out", {}):
            row["Held out in its own study"] = estimate_cell(results.training["held_out"][key])
        rows.append(row)
    return Block("Metrics", pd.DataFrame(rows).fillna(""), "With 95% intervals.")


def _side_by_side(results: OutsideResults, covariates: dict[str, np.ndarray]) -> Iterator[Block]:
    cohort = results.cohort
    here = characteristics(cohort.target, cohort.labels, cohort.subjects, covariates)
    there = results.training.get("characteristics", {})
    rows = [[title, there.get(title, ""), here.get(title, "")] for title in there | here]
    yield Block("Who was studied", pd.DataFrame(rows, columns=["", "Training", "This cohort"]))

    shifted = results.metrics["shifted_columns"]
    by_column = {}
    for name, table in results.tables.items():
        known = results.training["inputs"][name]
        for column, mean, spread in zip(table.names, known["mean"], known["spread"], strict=True):
            values = table[column][np.isfinite(table[column])]
            if spread and len(values):
                shift = f"{(values.mean() - mean) / spread:+.2f}"
                sides = [_mean_cell(mean, spread), _mean_cell(values.mean(), values.std())]
                by_column[column] = [mean_title(column), *sides, shift, "yes" if column in shifted else ""]
    if by_column:
        largest_first = sorted(by_column.values(), key=lambda row: -abs(float(str(row[3]))))
        shown = largest_first[: len(shifted) + _MOST_UNSHIFTED_COLUMNS]
        columns = ["Column", "Training", "This cohort", "Shift in SD", "Shifted"]
        note = "A column has shifted if its mean has clearly moved by over one standard deviation of the training data."
        yield Block("The model's columns", pd.DataFrame(shown, columns=columns), note)


def _mean_cell(mean: float, spread: float) -> Cell:
    return Cell(mean_and_spread(mean, spread), mean, {"SD": spread})
