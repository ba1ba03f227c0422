"""Predicting from raw cohort rows."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError, Problems
from alzray.basics.progress import say
from alzray.basics.versions import Provenance
from alzray.cohort.visits import Columns, Visits
from alzray.evaluation.familiarity import unusual
from alzray.inputs.cache import Cache
from alzray.inputs.catalogue import cohort_columns, with_sources
from alzray.inputs.contract import ComputedInput, RowInput, with_history
from alzray.inputs.jobs import Runner, run_here
from alzray.inputs.prepare import prepare
from alzray.inputs.probes import as_the_model_knew_them
from alzray.models.catalogue import load_model, made_by, provenance
from alzray.models.contract import Model
from alzray.predictor.abnormal import ABNORMAL, most_abnormal
from alzray.predictor.bundle import CODE_IN_MODEL, Bundle, beside_bundle, pinned_libraries
from alzray.predictor.cells import RowProblems, without_unfit_cells
from alzray.predictor.subjects import trained_on
from alzray.store.place import Place
from alzray.tables.codes import by_column, without_codes
from alzray.tables.reading import read_table
from alzray.tables.table import Table
from alzray.targets.predictions import is_predicted


class Predictor:
    """A registered model with its preprocessing. `alzray.load_model` gives one."""

    def __init__(self, folder: Path) -> None:
        self.bundle = Bundle.open(folder)
        self.target = self.bundle.target
        self.inputs = as_the_model_knew_them(self.bundle.inputs, self.bundle.trained)
        code = beside_bundle(folder, CODE_IN_MODEL)
        self.models = {
            name: [load_model(fit, code) for fit in part.folders] for name, part in self.bundle.parts.items()
        }
        self._trained_names = {name: own.get("names", []) for name, own in self.bundle.training["inputs"].items()}
        self._say_which_libraries_changed(pinned_libraries(folder))

    def predict(self, cohort: pd.DataFrame | str | Path) -> pd.DataFrame:
        """Predicts in this process. Only files from S3 leave a copy on disk.

        Args:
            cohort: A table with the model's `columns`. The paths in it are relative to a cohort file, and for a data
                frame to the current folder.

        Returns:
            A row for each row of `cohort`, with its result or its `problem`.

        Example:
            >>> alzray.load_model("models:/oasis1/1").predict("new.csv")
        """
        return self.predict_table(self.table_of(cohort))

    @property
    def columns(self) -> list[str]:
        """The cohort columns that it reads."""
        return cohort_columns(self.inputs)

    @property
    def follows_people(self) -> bool:
        """Whether it reads a person's earlier rows too, and so needs their ids."""
        return any(isinstance(spec, RowInput) and spec.clock_columns() for spec in self.inputs.values())

    @property
    def file_columns(self) -> list[str]:
        computed = [spec for spec in self.inputs.values() if isinstance(spec, ComputedInput)]
        return list(dict.fromkeys(column for spec in computed for column in spec.file_columns()))

    @property
    def takes_deviations(self) -> bool:
        return any(model.recipe.norm_inputs for model in self._fitted())

    def files_named(self, table: Table) -> list[Place]:
        columns = filter(table.has, self.file_columns)
        return [file for column in columns for file in table.files(column) if file]

    def table_of(self, cohort: pd.DataFrame | str | Path) -> Table:
        if isinstance(cohort, pd.DataFrame):
            return Table.of_frame(cohort, "the data", Path.cwd())
        subject = self.bundle.subject or ""
        return read_table(Place.of(cohort), [*self.columns, subject], keep_blanks_without=subject)

    def predict_table(self, table: Table, cache: Cache | None = None, runner: Runner = run_here) -> pd.DataFrame:
        """Without a cache, the arrays are deleted afterwards."""
        Problems(table.lacking(self.columns)).raise_any()
        if not len(table):
            raise InputError(f"{table.name} has no rows.")
        problems: RowProblems = [[] for _ in range(len(table))]
        table = self._cleaned(table, problems)
        has_unreadable_cell = np.array([bool(own) for own in problems])
        with self._cache_or_scratch(cache) as in_use:
            prepared = prepare(self.inputs, table, in_use, runner, names=self._trained_names)
            values, has_member = self._values(prepared.visits, problems)
            abnormal = most_abnormal(self._fitted(), prepared.visits, is_predicted(values) & ~has_unreadable_cell)
            filled = self._filled(prepared.visits, table)
            far = unusual(prepared.visits, self.bundle.training["inputs"])
        values[has_unreadable_cell] = np.nan
        for items in prepared.items.values():
            for item, own in zip(items, problems, strict=True):
                if item.problem:
                    own.append(item.problem)
        for row in np.flatnonzero(~is_predicted(values)):
            problems[row] = problems[row] or ["the model's inputs are empty"]
        subjects = self._subjects(table)
        return pd.DataFrame(
            {
                "row": np.arange(len(table)),
                "subject": subjects,
                **self.result_columns(values, table, has_member),
                **({ABNORMAL: abnormal} if self.takes_deviations else {}),
                "problem": ["; ".join(own) for own in problems],
                "filled": np.where(is_predicted(values), filled, ""),
                "far_from_training": far,
                "trained_on": self.trained_on(subjects),
            }
        )

    def visits_for(self, models: list[Model], table: Table, cache: Cache) -> Visits:
        """What some of its models read."""
        inputs = with_sources(self.inputs, [used for model in models for used in model.recipe.reads])
        cleaned = self._cleaned(table, [[] for _ in range(len(table))])
        return prepare(inputs, cleaned, cache, names=self._trained_names).visits

    def with_history(self, table: Table) -> Table:
        """Its cells stay as they are. Any of its rows can then be predicted without that person's earlier ones."""
        readable = self._readable(table, [[] for _ in range(len(table))])
        return with_history(self.inputs.values(), table, self._people(table), readable)

    def table_inputs(self, table: Table) -> dict[str, Columns]:
        """For a table that has been through `with_history`, the inputs that are read from its cells."""
        readable = self._readable(table, [[] for _ in range(len(table))])
        described = self.bundle.training["inputs"]
        return {
            name: spec.values(readable)
            for name, spec in self.inputs.items()
            if isinstance(spec, RowInput) and name in described
        }

    def result_columns(
        self, values: np.ndarray, table: Table, has_member: np.ndarray | None = None
    ) -> dict[str, np.ndarray]:
        """The columns that differ between kinds of target."""
        head = self.bundle.head
        constants = {name: np.full(len(values), value) for name, value in self.target.head_columns(head).items()}
        decisions = head.decide(values, has_member)
        columns = self.target.decision_columns(decisions) | self.target.value_columns(values) | constants
        return columns | self.target.gap_columns(self._labels_for_gaps(table), values, decisions)

    def _labels_for_gaps(self, table: Table) -> np.ndarray:
        """NaN where the table does not give one."""
        column = self.target.gap_column
        if column is None or not table.has(column):
            return np.full(len(table), np.nan)
        codes = by_column(self.bundle.selection.get("missing", {}), [column])
        return without_codes(table, codes).numbers_where_possible(column)

    def trained_on(self, subjects: list[str]) -> list[str]:
        return trained_on(subjects, self.bundle.training)

    def _fitted(self) -> list[Model]:
        return [model for models in self.models.values() for model in models]

    def _values(self, visits: Visits, problems: RowProblems) -> tuple[np.ndarray, np.ndarray]:
        """The model's values, and which members of its last head had each visit.

        A value is NaN where a visit lacks what the model needs, or fails. A failure is added to `problems`.
        """
        by_part: dict[str, np.ndarray] = {}
        for name, part in self.bundle.parts.items():
            if part.members:
                members = [by_part[member] for member in part.members]
            else:
                members = [_mean_values(self.models[name], visits, problems)]
            by_part[name] = part.head.apply(np.array(members))
        return next(reversed(by_part.values())), is_predicted(np.array(members))

    def _subjects(self, table: Table) -> list[str]:
        column = self.bundle.subject
        return list(table.text(column)) if column and table.has(column) else [""] * len(table)

    def _people(self, table: Table) -> np.ndarray:
        return np.array(self._subjects(table), dtype=object)

    def _filled(self, visits: Visits, table: Table) -> list[str]:
        """For each visit, the columns in which a model put a typical value, and what it did without."""
        is_filled: dict[str, np.ndarray] = {}
        for spec in self.inputs.values():
            if isinstance(spec, ComputedInput):
                is_filled |= spec.done_without(table)
        for model in self._fitted():
            is_usable = model.usable(visits, model.recipe.inputs)
            for column, gaps in model.filled(visits).items():
                if gaps.any():
                    is_filled[column] = is_filled.get(column, False) | (gaps & is_usable)
            for name in model.recipe.inputs:
                is_filled[name] = is_filled.get(name, False) | ~(is_usable | visits.has(name))
        return [", ".join(column for column, gaps in is_filled.items() if gaps[row]) for row in range(len(visits))]

    def _cleaned(self, table: Table, problems: RowProblems) -> Table:
        table = self._readable(table, problems)
        if self.follows_people:
            for row in np.flatnonzero(self._people(table) == ""):
                problems[row].append(f"it has no id in '{self.bundle.subject}', by which to find earlier visits")
        return with_history(self.inputs.values(), table, self._people(table))

    def _readable(self, table: Table, problems: RowProblems) -> Table:
        table = without_codes(table, self.bundle.missing)
        return without_unfit_cells(table, self.inputs, self.bundle.training, problems)

    @contextmanager
    def _cache_or_scratch(self, cache: Cache | None) -> Iterator[Cache]:
        if cache:
            yield cache
            return
        with tempfile.TemporaryDirectory() as scratch:
            yield Cache(Place(Path(scratch)))

    def _say_which_libraries_changed(self, pinned: dict[str, str]) -> None:
        changes = []
        for name, part in self.bundle.parts.items():
            for folder, model in zip(part.folders, self.models[name], strict=True):
                then = made_by(folder) or Provenance("", pinned)
                changes += then.library_changes(provenance(model.recipe))
        if changes:
            say(
                f"Caution: since this model was fitted, {', '.join(dict.fromkeys(changes))}. "
                "Check it on visits whose results you know, or train it again."
            )


def _mean_values(models: list[Model], visits: Visits, problems: RowProblems) -> np.ndarray:
    """Of models that read the same inputs."""
    recipe = models[0].recipe
    values = np.full((len(visits), recipe.target.outputs), np.nan)
    # All rows go at once. If one is unfit, such as a picture of another size, halving finds it and spares the rest.
    batches = [np.flatnonzero(models[0].usable(visits, recipe.inputs))]
    while batches:
        rows = batches.pop()
        if not len(rows):
            continue
        own = visits.take(rows, recipe.reads)
        try:
            values[rows] = np.mean([model.predict(own) for model in models], axis=0)
        except InputError as error:
            if len(rows) == 1:
                problems[rows[0]].append(str(error))
            else:
                batches += np.array_split(rows, 2)
    return values
