"""The first stage: a study's cohort and splits, with everything checked that can be before any heavy work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alzray.basics.digests import content_digest, digest
from alzray.basics.errors import InputError, Problems
from alzray.cohort.anonymity import shared_levels
from alzray.cohort.cohort import Cohort, codes_outside_inputs, load_cohort
from alzray.cohort.joining import JOINED_COLUMN, read_rows
from alzray.cohort.splits import Split, make_fold_table, splits_of
from alzray.inputs.catalogue import cohort_columns, with_helpers, with_sources
from alzray.inputs.contract import ComputedInput, Input, RowInput, with_history
from alzray.inputs.files import Located
from alzray.search.spaces import Space
from alzray.stages.baselines import PlannedBaseline, baselines_of
from alzray.stages.data_checks import checked_files, repeated_people
from alzray.stages.model_checks import checked_space
from alzray.stages.norm_checks import check_norms
from alzray.store.place import Place
from alzray.study.load import Task
from alzray.study.spec import Study
from alzray.tables.codes import undeclared_codes
from alzray.tables.dates import holds_dates
from alzray.tables.table import Table, normal_name
from alzray.targets.contract import Target


@dataclass(frozen=True)
class Plan:
    task: str | None  # its name among the tasks of a grid, if there are any
    study: Study
    cohort: Cohort
    inputs: dict[str, Input]  # those that models and baselines use, sources first, with types and weights settled
    located: dict[str, list[Located]]
    spaces: dict[str, Space]
    fold_table: pd.DataFrame
    splits: list[Split]
    baselines: dict[str, PlannedBaseline]

    @property
    def model_inputs(self) -> dict[str, Input]:
        """Without those that only a baseline needs."""
        return with_sources(self.inputs, (used for spec in self.study.models.values() for used in spec.inputs))

    @property
    def target(self) -> Target:
        return self.study.label

    @property
    def registered_split(self) -> str:
        """The split whose models are registered."""
        return self.splits[-1].name

    @property
    def row_inputs(self) -> list[RowInput]:
        return [spec for spec in self.inputs.values() if isinstance(spec, RowInput)]

    @property
    def fits_ahead(self) -> int | None:
        """At most, since pruning saves some. None if a time budget decides."""
        fitted = [spec for spec in self.study.models.values() if not spec.combines]
        if any(spec.time_budget_s and not spec.trials for spec in fitted):
            return None
        return len(self.splits) * sum(spec.trial_limit * self.inner_folds + 1 for spec in fitted)

    @property
    def inner_folds(self) -> int:
        """A given fold table has its own number."""
        return max(len(np.unique(split.inner)) for split in self.splits)

    def filters_by_id(self, column: str) -> bool:
        """Whether the filter on `column` names people, by whichever of their ids."""
        if normal_name(column) == normal_name(self.study.subject):
            return True
        if self.study.filter[column].is_range:
            return False
        cells = self.cohort.table.categories(column)
        is_personal = ~pd.Series(cells[cells != ""]).isin(shared_levels(cells, self.cohort.subjects))
        return bool(is_personal.sum() > len(is_personal) / 2)

    def files_read(self) -> list[Place]:
        spaces = [spec.space for spec in self.study.models.values() if spec.space]
        listed = [file for visits in self.located.values() for found in visits for file in found.files]
        return [*self.study.cohort_files(), *spaces, *listed]

    def data_fingerprint(self) -> str:
        cohort = self.cohort
        covariate_columns = self.study.covariates.all_columns().values()
        covariates = [cohort.table.categories(column).tolist() for column in covariate_columns]
        computed = [spec for spec in self.inputs.values() if isinstance(spec, ComputedInput)]
        return digest(
            [cohort.subjects.tolist(), cohort.labels.tolist(), self.target.stratum_names, covariates],
            [spec.values(cohort.table).fingerprints().tobytes().hex() for spec in self.row_inputs],
            [[found.digests for found in visits] for visits in self.located.values()],
            [content_digest(spec.weights_path) for spec in computed if spec.weights_path],
        )


def make_plan(task: Task) -> Plan:
    """Raises one `InputError` with every problem that can be found."""
    study = task.study
    problems = Problems()
    spaces = _search_spaces(study, problems)
    in_use = [used for spec in study.models.values() for used in spec.inputs]
    cohort, inputs, located = cohort_with_inputs(study, in_use, problems)
    _check_cohort(cohort, study, inputs, problems)
    with problems.collecting():
        fold_table = make_fold_table(cohort, study)
        splits = splits_of(fold_table, cohort.subjects)
        check_norms(cohort, study, splits)
    problems.raise_any()
    baselines, added = baselines_of(study, inputs)
    return Plan(task.name, study, cohort, with_helpers(inputs | added), located, spaces, fold_table, splits, baselines)


def cohort_with_inputs(
    study: Study, wanted: Iterable[str], problems: Problems
) -> tuple[Cohort, dict[str, Input], dict[str, list[Located]]]:
    """The cohort, the `wanted` inputs and their sources as it settles them, and their files. Adds to `problems`."""
    inputs = _with_weights(with_sources(with_helpers(study.inputs), wanted), problems)
    try:
        inputs = _with_patterns_written_out(inputs, study)
        cohort = load_cohort(study, cohort_columns(inputs), partial(_with_checked_history, inputs, study))
    except InputError as error:
        raise InputError(*problems, *error.problems) from None
    return cohort, *_checked_inputs(inputs, cohort, study, problems)


def _with_patterns_written_out(inputs: dict[str, Input], study: Study) -> dict[str, Input]:
    """A pattern never matches the label, the id or a key."""
    waiting = {name: spec for name, spec in inputs.items() if isinstance(spec, RowInput) and spec.has_patterns}
    if not waiting:
        return inputs
    passed_over = ["", study.subject or "", *study.label.outcome_columns(), *study.key_columns]
    if isinstance(study.cohort, dict):
        passed_over.append(JOINED_COLUMN)
    header = read_rows(study, study.cohort_columns()).training_header
    columns = [column for column in header if normal_name(column) not in map(normal_name, passed_over)]
    problems = Problems()
    written_out = dict(inputs)
    for name, spec in waiting.items():
        with problems.collecting(f"inputs.{name}."):
            written_out[name] = spec.with_header(columns)
    problems.raise_any()
    return written_out


def _with_checked_history(inputs: Mapping[str, Input], study: Study, table: Table, subjects: np.ndarray) -> Table:
    """A code in a row that the study leaves out would still spoil the change at that person's later visits."""
    row_inputs = [spec for spec in inputs.values() if isinstance(spec, RowInput)]
    measures = [name for spec in row_inputs for name in spec.history_columns(table)]
    problems = Problems(undeclared_codes(table, measures, study.real))

    clocks = study.label.clock_columns() + [name for spec in row_inputs for name in spec.clock_columns()]
    if study.baseline_by:
        clocks.append(study.baseline_by)
    in_numbers = [name for name in clocks if not holds_dates(table, name)]
    problems += undeclared_codes(table, in_numbers, study.real, always_real=["0"])
    problems.raise_any()
    return with_history(inputs.values(), table, subjects)


def _search_spaces(study: Study, problems: Problems) -> dict[str, Space]:
    spaces = {}
    for name, spec in study.models.items():
        if spec.combines:
            continue
        with problems.collecting():
            space = checked_space(name, spec, study)
            if space:
                spaces[name] = space
    return spaces


def _with_weights(inputs: dict[str, Input], problems: Problems) -> dict[str, Input]:
    for name, spec in inputs.items():
        if isinstance(spec, ComputedInput):
            with problems.collecting(f"inputs.{name}: "):
                inputs[name] = spec.with_weights()
    return inputs


def _checked_inputs(
    inputs: Mapping[str, Input], cohort: Cohort, study: Study, problems: Problems
) -> tuple[dict[str, Input], dict[str, list[Located]]]:
    checked = dict(inputs)
    located = {}
    for name, given in inputs.items():
        with problems.collecting(f"inputs.{name}: "):
            spec = checked[name] = given.checked(cohort, study)
            if not isinstance(spec, ComputedInput):
                continue
            files = checked_files(spec, cohort, study)
            if files is not None:
                located[name] = files
                checked[name] = spec.settled([found.files[0].path for found in files if found.files and found.content])
    return checked, located


def _check_cohort(cohort: Cohort, study: Study, inputs: Mapping[str, Input], problems: Problems) -> None:
    for role, column in study.covariates.amounts().items():
        with problems.collecting(f"covariates.{role}: "):
            cohort.table.numbers(column)
    for role, column in (study.covariates.others or {}).items():
        if cohort.table.is_numeric(column):
            with problems.collecting(f"covariates.{role}: "):
                cohort.table.numbers(column)
    checked_by_inputs = []
    for spec in inputs.values():
        if isinstance(spec, RowInput):
            checked_by_inputs += spec.numeric_columns
    with problems.collecting():
        problems += codes_outside_inputs(cohort, study, checked_by_inputs)
        problems += repeated_people(cohort, study, inputs)
