"""Predicting from raw cohort rows."""

from __future__ import annotations

import itertools
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError, Problems
from alzray.cohort.visits import Visits
from alzray.evaluation.familiarity import likely_codes, unusual
from alzray.inputs.base import FileInput
from alzray.inputs.prepare import Prepared, Runner, prepare, run_here
from alzray.inputs.table import TableInput
from alzray.models.contract import Model
from alzray.predictor.bundle import Bundle
from alzray.predictor.subjects import trained_on
from alzray.tables.codes import without_codes
from alzray.tables.files import read_table
from alzray.tables.table import Table


class Predictor:
    def __init__(self, folder: Path) -> None:
        self.bundle = Bundle.open(folder)
        # MLflow's layout has the bundle in data/, and the code in code/.
        self.models = self.bundle.load_models(folder.parents[1] / "code" if folder.parent.name == "data" else None)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.bundle.classes

    @property
    def columns(self) -> list[str]:
        """The cohort columns that it reads."""
        return list(dict.fromkeys(column for spec in self.bundle.inputs.values() for column in spec.cohort_columns()))

    @property
    def file_columns(self) -> list[str]:
        return [c for spec in self.bundle.inputs.values() if isinstance(spec, FileInput) for c in spec.cohort_columns()]

    def files_named(self, table: Table) -> list[Path]:
        return [path for column in self.file_columns if table.has(column) for path in table.paths(column) if path]

    def table_of(self, cohort: pd.DataFrame | str | Path) -> Table:
        """Paths are relative to a cohort file, and for a data frame to the current folder."""
        if isinstance(cohort, pd.DataFrame):
            return Table.of_frame(cohort, "the data", Path.cwd())
        subject = self.bundle.subject or ""
        table = read_table(Path(cohort), [*self.columns, subject])
        if subject and table.has(subject):
            return table
        # Without ids, only its position says whose a result is, so even a blank row gets one.
        return read_table(Path(cohort), [*self.columns, subject], keep_positions=True)

    @property
    def thresholds(self) -> dict[str, float]:
        """As columns of the result. Of two classes, the second is called when its probability is above `threshold`."""
        thresholds = next(reversed(self.bundle.parts.values())).head.thresholds.tolist()
        if len(self.classes) == 2:
            return {"threshold": thresholds[1]}
        return {f"threshold_{name}": value for name, value in zip(self.classes, thresholds, strict=True)}

    def predict(self, cohort: pd.DataFrame | str | Path) -> pd.DataFrame:
        """One row out for each row in, computed in this process. Only files from S3 leave a copy on disk."""
        return self.predict_table(self.table_of(cohort))

    def predict_table(self, table: Table, cache: Path | None = None, runner: Runner = run_here) -> pd.DataFrame:
        """A row that fails has no probabilities, and its reason under `problem`."""
        Problems(table.lacking(self.columns)).raise_any()
        if not len(table):
            raise InputError(f"{table.name} has no rows.")
        table = without_codes(table, self.bundle.missing)
        table, problems = self._without_unreadable_cells(table)
        mistyped = np.array([bool(found) for found in problems], dtype=bool)
        with ExitStack() as cleanup:
            if cache is None and self.file_columns:
                cache = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
            prepared = prepare(self.bundle.inputs, table, cache or Path(), runner)
            probabilities = np.where(mistyped[:, None], np.nan, self.probabilities(prepared.visits, problems))
            far = unusual(prepared.visits, self.bundle.training["inputs"])
        _add_file_problems(prepared, problems)
        answered = np.isfinite(probabilities[:, 0])
        head = next(reversed(self.bundle.parts.values())).head
        subject = self.bundle.subject
        subjects = list(table.text(subject)) if subject and table.has(subject) else [""] * len(table)
        return pd.DataFrame(
            {
                "row": np.arange(len(table)),
                "subject": subjects,
                "predicted": np.where(answered, np.array(self.classes)[head.decide(probabilities)], ""),
                **{f"p_{name}": column for name, column in zip(self.classes, probabilities.T, strict=True)},
                **self.thresholds,
                "problem": [
                    "; ".join(p) or ("" if ok else "the model's inputs are empty")
                    for p, ok in zip(problems, answered, strict=True)
                ],
                "filled": np.where(answered, self._filled(prepared.visits), ""),
                "far_from_training": far,
                "trained_on": self.trained_on(subjects),
            }
        )

    def probabilities(self, visits: Visits, problems: list[list[str]]) -> np.ndarray:
        """(visits, classes); NaN where a visit lacks what the model needs, or fails, which adds to its `problems`."""
        found: dict[str, np.ndarray] = {}
        for name, part in self.bundle.parts.items():
            members = [found[member] for member in part.members]
            if models := self.models[name]:
                members = [np.full((len(visits), len(self.classes)), np.nan)]
                usable = np.flatnonzero(models[0].usable(visits, models[0].recipe.inputs))
                if len(usable):
                    members[0][usable] = _each_or_all(models, visits, usable, problems)
            found[name] = part.head.apply(np.array(members))
        return next(reversed(found.values()))

    def trained_on(self, subjects: list[str]) -> list[str]:
        return trained_on(subjects, self.bundle.training)

    def _filled(self, visits: Visits) -> list[str]:
        """For each visit, the columns in which a model put a typical value in place of the cell."""
        is_filled: dict[str, np.ndarray] = {}
        for model in itertools.chain(*self.models.values()):
            is_usable = model.usable(visits, model.recipe.inputs)
            for column, gaps in model.filled(visits).items():
                if gaps.any():
                    is_filled[column] = is_filled.get(column, False) | (gaps & is_usable)
        return [", ".join(column for column, gaps in is_filled.items() if gaps[row]) for row in range(len(visits))]

    def _without_unreadable_cells(self, table: Table) -> tuple[Table, list[list[str]]]:
        """Empties each word, and each undeclared missing-value code, in a numeric column, and fails its row."""
        problems: list[list[str]] = [[] for _ in range(len(table))]

        def refuse(cells: dict[str, np.ndarray], reason: str) -> Table:
            for column, is_refused in cells.items():
                for position in np.flatnonzero(is_refused):
                    problems[position].append(reason.format(column=column, cell=table.text(column)[position]))
            return table.emptied(cells)

        for name, spec in self.bundle.inputs.items():
            if isinstance(spec, TableInput) and spec.numeric:
                words = {column: table.words(column) for column in spec.numeric}
                table = refuse(words, "column '{column}' should hold a number, but has '{cell}'")
                codes = likely_codes(spec.values(table), self.bundle.training["inputs"][name])
                table = refuse(codes, "column '{column}' has {cell}, which looks like a missing-value code; empty it")
        return table, problems


def _each_or_all(models: list[Model], visits: Visits, rows: np.ndarray, problems: list[list[str]]) -> np.ndarray:
    """All rows at once. If one is unfit, such as a picture of another size, halving finds it and spares the rest."""
    try:
        own = visits.take(rows, models[0].recipe.reads)
        return np.mean([model.predict(own) for model in models], axis=0)
    except InputError as error:
        if len(rows) > 1:
            return np.concatenate([_each_or_all(models, visits, half, problems) for half in np.array_split(rows, 2)])
        problems[rows[0]].append(str(error))
        return np.full((1, models[0].recipe.n_classes), np.nan)


def _add_file_problems(prepared: Prepared, problems: list[list[str]]) -> None:
    for items in prepared.items.values():
        for item, found in zip(items, problems, strict=True):
            if item.problem:
                found.append(item.problem)
