"""A frozen model on a labelled cohort from elsewhere."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError, Problems, some
from alzray.cohort.cohort import Cohort, codes_outside_inputs, load_cohort
from alzray.cohort.spec import CohortSpec
from alzray.predictor.predictor import Predictor
from alzray.predictor.subjects import knows_its_rows, repeated_rows
from alzray.store.place import Place
from alzray.tables.table import Table
from alzray.targets.predictions import Predictions, is_predicted

_OFTEN_MISSING = 0.2
_KEY = "the subject.key from the ALZRAY_HOME in which the model was trained"


@dataclass(frozen=True)
class Answers:
    """What one model made of a cohort."""

    predicted: pd.DataFrame  # as from `predict`, with a row for each visit
    predictions: Predictions  # of the visits that were answered, as one fold

    @classmethod
    def of(cls, cohort: Cohort, predicted: pd.DataFrame) -> Answers:
        values, decisions = cohort.target.read_results(predicted)
        visits = np.arange(len(cohort))
        one_fold = np.zeros(len(cohort), dtype=int)
        everything = Predictions(cohort.target, visits, cohort.subjects, one_fold, cohort.labels, values, decisions)
        return cls(predicted, everything.where(is_predicted(values)))

    def shortfalls(self) -> list[str]:
        """A sentence for each way in which answers rest on less than the model usually has."""
        answered = self.predicted.loc[self.predictions.visits]
        sentences = []
        problems = [problem for problem in answered["problem"] if problem]
        if problems:
            sentences.append(
                f"{len(problems)} visits were answered without some of their files, such as {problems[0]}."
            )
        gaps = Counter(column for filled in answered["filled"] if filled for column in filled.split(", "))
        often = [column for column, count in gaps.items() if count >= _OFTEN_MISSING * len(answered)]
        if often:
            sentences.append(f"Missing or unknown in at least {_OFTEN_MISSING:.0%} of the visits: {some(often)}.")
        return sentences

    def far_from_training(self) -> tuple[int, str]:
        """How many visits are, and in which columns."""
        marks = [mark for mark in self.predicted["far_from_training"] if mark]
        return len(marks), some(dict.fromkeys(column for mark in marks for column in mark.split(", ")))


def outside_cohort(predictors: Sequence[Predictor], file: Place) -> Cohort:
    """The rows of `file` that the first model's own study would have taken."""
    bundle = predictors[0].bundle
    given = {"cohort": file, "subject": bundle.subject, "each_row_is_a_person": not bundle.subject}
    spec = CohortSpec.parse(given | bundle.selection)

    def with_history(table: Table, subjects: np.ndarray) -> Table:
        for predictor in predictors:
            table = predictor.with_history(table)
        return table

    columns = [column for predictor in predictors for column in predictor.columns]
    cohort = load_cohort(spec, columns, with_history, is_for_training=False)
    Problems(codes_outside_inputs(cohort, spec)).raise_any()
    return cohort


def require_unseen(predictor: Predictor, cohort: Cohort, file: Place, model: str) -> list[str]:
    """Refuses subjects that it trained on, and returns those of whom that cannot be told."""
    marks = np.array(predictor.trained_on(list(cohort.subjects)))
    if (marks == "yes").any():
        raise InputError(
            f"{file}: {model} trained on {some(np.unique(cohort.subjects[marks == 'yes']))}. Remove them. "
            "If they are other people who happen to have the same ids, put a letter before every id."
        )
    repeated = repeated_rows(cohort, predictor.columns, predictor.bundle.training)
    if len(repeated):
        raise InputError(
            f"{model} trained on {len(repeated)} rows of {file}, such as {cohort.table.places[repeated[0]]}. "
            "Their labels and inputs are the same, cell for cell. Remove them."
        )
    return list(dict.fromkeys(cohort.subjects[marks == "unknown"]))


def is_checked_by_rows(predictor: Predictor) -> bool:
    """Whether a model without ids would know a copy of its training table. The paths of files could differ in one."""
    return knows_its_rows(predictor.bundle.training) and not predictor.file_columns


def why_unknown(predictor: Predictor) -> str:
    if predictor.bundle.subject:
        return (
            f"That needs ids that are not a training id with a suffix, and {_KEY}. "
            "OASIS's releases share people under different ids, so one cannot test a model of another."
        )
    if is_checked_by_rows(predictor):
        return "Its study had no ids, so it knows only a table that repeats many of its training rows, cell for cell."
    return f"Its study had no ids. To know its rows instead, it needs distinct rows without files, and {_KEY}."
