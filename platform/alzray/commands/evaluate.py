"""`alzray evaluate`: a frozen model on a labelled cohort from elsewhere."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from alzray.basics.errors import InputError, some
from alzray.basics.files import write_json
from alzray.cohort.cohort import Cohort, Exclusion
from alzray.commands.predict import load_model, predict_table
from alzray.evaluation.intervals import estimates
from alzray.predictor.outside import Answers, outside_cohort, require_unseen, why_unknown
from alzray.predictor.predictor import Predictor
from alzray.report.outside import OutsideResults, all_shifted, covariates_in, write_outside_report
from alzray.report.subgroups import by_subgroup
from alzray.stages.evaluating import METRICS_FORMAT
from alzray.stages.result_files import predictions_table, write_exclusions
from alzray.store.outputs import Outputs, lasting_folder
from alzray.store.place import Place
from alzray.tables.writing import write_csv

_FILES = ("metrics.json", "predictions.csv", "excluded.csv", "report.html")
_MARKS = ["problem", "filled", "far_from_training"]


@dataclass(frozen=True)
class Evaluated:
    """What `alzray.evaluate` returns.

    Attributes:
        place: The folder of results, which may be on S3.
        metrics: As in metrics.json.
        verdict: Sentences on the model, and then each caution.
    """

    place: Place
    metrics: dict[str, Any]
    verdict: list[str]


def evaluate(uri: str, cohort: str | Path, out: str | Path) -> Evaluated:
    """Scores a model as it is, on labelled visits that it did not train on. Its study's filter applies to them.

    Args:
        uri: As for `load_model`.
        cohort: A table with the model's columns, and the ids and label of its study.
        out: The folder for metrics.json, predictions.csv and report.html.

    Returns:
        The metrics and the verdict.

    Raises:
        InputError: If the model trained on a subject of `cohort`, or can answer none of its visits.

    Example:
        >>> found = alzray.evaluate("models:/oasis1@champion", "other-clinic.csv", "runs/other-clinic")
        >>> print(*found.verdict, sep="\\n")
    """
    predictor = load_model(uri)
    file = Place.of(cohort)
    visits = outside_cohort([predictor], file)
    unknown = require_unseen(predictor, visits, file, uri)
    place = lasting_folder(out)
    with Outputs(place, "evaluate", [file, *predictor.files_named(visits.table)]) as outputs:
        outputs.claim(_FILES)
        answers = Answers.of(visits, predict_table(predictor, visits.table))
        if not len(answers.predictions):
            raise InputError(f"no visit of {file} could be predicted. The first: {answers.predicted['problem'][0]}.")
        results = _results(predictor, file, visits, answers, _cautions(predictor, visits, answers, unknown))
        write_json(outputs.path("metrics.json"), results.metrics)
        write_csv(_predictions(results, answers), outputs.path("predictions.csv"))
        write_exclusions(_exclusions(visits, answers), outputs)
        write_outside_report(results, outputs)
    return Evaluated(place, results.metrics, results.summary().paragraphs())


def _results(
    predictor: Predictor, file: Place, cohort: Cohort, answers: Answers, cautions: list[str]
) -> OutsideResults:
    name, training = predictor.bundle.name, predictor.bundle.training
    predictions = answers.predictions
    tables = predictor.table_inputs(cohort.table)
    metrics = {
        "format": METRICS_FORMAT,
        **cohort.target.summary(),
        "models": {name: estimates(predictions)},
        **{key: {name: details} for key, details in cohort.target.details(predictions).items()},
        "subgroups": by_subgroup(predictions, covariates_in(cohort, training)),
        "shifted_columns": all_shifted(tables, training),
        "visits": {"left_out": len(cohort.excluded), "labelled": len(cohort), "answered": len(predictions)},
        "cautions": cautions,
    }
    return OutsideResults(name, file.name, cohort, predictions, tables, training, metrics, cautions)


def _cautions(predictor: Predictor, cohort: Cohort, answers: Answers, unknown: list[str]) -> list[str]:
    cautions = []
    if unknown:
        cautions.append(
            f"It cannot be told whether the model trained on {len(unknown)} of these subjects, such as "
            f"{some(unknown, 2)}. If it did, these results are too good. {why_unknown(predictor)}"
        )
    failed = len(cohort) - len(answers.predictions)
    if failed or cohort.excluded:
        cautions.append(
            f"{len(cohort.excluded)} rows were left out, and the model could not answer {failed} of the other "
            f"{len(cohort)}. excluded.csv has the reasons."
        )
    count, columns = answers.far_from_training()
    if count:
        cautions.append(f"{count} visits are far from the training data: {columns}.")
    return cautions + answers.shortfalls()


def _predictions(results: OutsideResults, answers: Answers) -> pd.DataFrame:
    table = predictions_table(results.cohort, {results.model: results.predictions}).drop(columns="fold")
    return table.join(answers.predicted.loc[results.predictions.visits, _MARKS].reset_index(drop=True))


def _exclusions(cohort: Cohort, answers: Answers) -> list[Exclusion]:
    failed = answers.predicted.drop(index=answers.predictions.visits)["problem"]
    unanswered = [Exclusion(int(cohort.rows[at]), cohort.subjects[at], "", problem) for at, problem in failed.items()]
    return sorted([*cohort.excluded, *unanswered], key=lambda exclusion: exclusion.row)
