"""Checking a study against its data, before any heavy work."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alzray.cohort.cohort import Cohort, load_cohort
from alzray.cohort.leakage import files_shared_by_subjects, recodes_label
from alzray.cohort.splits import Split, make_fold_table, splits_of
from alzray.cohort.table import normal_name
from alzray.errors import InputError, Problems, some
from alzray.inputs.base import ArrayInput, FileInput, Input
from alzray.inputs.duplicates import file_contents
from alzray.inputs.files import Located, locate
from alzray.inputs.kinds import forms, with_sources
from alzray.inputs.table import TableInput
from alzray.models.catalogue import THIRTEEN, family
from alzray.search.spaces import Space, load_space
from alzray.storage import content_digest, digest
from alzray.study.spec import ModelSpec, Study
from alzray.visits import Form

DEFAULT_TRIALS = 24  # for `auto`: each family's defaults, and about as many again
_UNLIMITED_TRIALS = 100_000


@dataclass(frozen=True)
class Plan:
    study: Study
    cohort: Cohort
    inputs: dict[str, Input]  # those that models use, sources first, with types and weights settled
    located: dict[str, list[Located]]
    spaces: dict[str, Space]
    fold_table: pd.DataFrame
    splits: list[Split]

    @property
    def fits_ahead(self) -> int | None:
        """At most; pruning saves some. None if a time budget decides."""
        fitted = [spec for spec in self.study.models.values() if not spec.combines]
        if any(spec.time_budget_s and not spec.trials for spec in fitted):
            return None
        inner = self.study.evaluation.inner_folds
        return len(self.splits) * sum(trial_limit(spec) * inner + 1 for spec in fitted)

    def data_fingerprint(self) -> str:
        tables = [spec.values(self.cohort.table) for spec in self.inputs.values() if isinstance(spec, TableInput)]
        covariates = [self.cohort.table.categories(c).tolist() for c in self.study.covariates.columns().values()]
        return digest(
            [self.cohort.subjects.tolist(), self.cohort.labels.tolist(), self.cohort.classes, covariates],
            [table.fingerprints().tobytes().hex() for table in tables],
            [[found.digests for found in visits] for visits in self.located.values()],
            [content_digest(Path(w)) for spec in self.inputs.values() if (w := getattr(spec, "weights", None))],
        )


def trial_limit(spec: ModelSpec) -> int:
    if spec.trials or spec.time_budget_s:
        return spec.trials or _UNLIMITED_TRIALS
    return DEFAULT_TRIALS if spec.family == "auto" else 1


def make_plan(study: Study) -> Plan:
    """Raises one `InputError` with every problem that can be found."""
    problems, spaces = Problems(), {}
    inputs = with_sources(study.inputs, (used for spec in study.models.values() for used in spec.inputs))
    for name, spec in study.models.items():
        if not spec.combines:
            with problems.collecting():
                if space := _checked_model(name, spec, study):
                    spaces[name] = space
    for name, given in inputs.items():
        if isinstance(given, ArrayInput):
            with problems.collecting(f"inputs.{name}: "):
                inputs[name] = given.with_weights()
    try:
        cohort = load_cohort(study, [column for spec in inputs.values() for column in spec.cohort_columns()])
    except InputError as error:
        raise InputError(*problems, *error.problems) from None
    located = {}
    for name, given in inputs.items():
        with problems.collecting(f"inputs.{name}: "):
            if isinstance(given, TableInput):
                inputs[name] = _checked_table(given, cohort, study)
            elif isinstance(given, FileInput):
                located[name] = _checked_files(given, cohort, study)
                inputs[name] = given.settled([found.files[0] for found in located[name] if found.content])
    if study.covariates.age:
        with problems.collecting("covariates.age: "):
            cohort.table.numbers(study.covariates.age)
    with problems.collecting():
        fold_table = make_fold_table(cohort, study)
        splits = splits_of(fold_table, cohort.subjects)
    problems.raise_any()
    return Plan(study, cohort, inputs, located, spaces, fold_table, splits)


def require_few_exclusions(reasons: list[str], attempted: int, limit: float) -> None:
    if reasons and len(reasons) > limit * attempted:
        raise InputError(
            f"{len(reasons)} of {attempted} files are unusable, above `max_excluded_share` ({limit:g}): "
            f"{some(reasons, 3)}. Mend them, or raise that limit."
        )


def _checked_model(name: str, spec: ModelSpec, study: Study) -> Space | None:
    where = f"models.{name}"
    given = [forms(study.inputs)[used] for used in spec.inputs]
    if spec.augment and (spec.family not in ("auto", *THIRTEEN) or set(given) - {Form.TABLE} != {Form.SERIES}):
        raise InputError(
            f"{where}.augment: this is for a classifier on speech frames. Networks have it under `params`."
        )
    if spec.family != "auto":
        try:
            found = family(spec.family)
        except InputError as error:
            raise InputError(f"{where}.family: {error}") from None
        if wanted := found.input_problem(given):
            has = ", ".join(f"{used} gives {form}" for used, form in zip(spec.inputs, given, strict=True))
            raise InputError(f"{where}.inputs: {spec.family} takes {wanted}, but {has}.")
        if spec.harmonise and found.is_network:
            raise InputError(f"{where}.harmonise: this applies to classifiers, not to networks.")
        found.resolve(spec.params, f"{where}.params")
    return load_space(spec.family, spec.params, spec.space, where) if spec.searches else None


def _checked_table(given: TableInput, cohort: Cohort, study: Study) -> TableInput:
    spec, problems = given.typed(cohort.table), Problems()
    values = spec.values(cohort.table)
    for column, filled in values.filled().items():
        cells = values[column][filled]
        if normal_name(column) == normal_name(study.label.column):
            problems.append(f"column '{column}' is the label. Remove it from the inputs.")
        elif normal_name(column) == normal_name(study.subject):
            problems.append(f"column '{column}' is the subject's id. Remove it from the inputs.")
        elif not filled.any():
            problems.append(f"column '{column}' is empty in every row of the cohort. Remove it from the inputs.")
        elif column in spec.categorical and len(set(cells)) == 1 and not filled.all():
            problems.append(
                f"column '{column}' has only '{cells[0]}' and gaps ('-' counts as one), so it would be constant once "
                "they are filled. Write the other value out, such as 'no'."
            )
        elif recodes_label(cells, cohort.labels[filled], cohort.subjects[filled]):
            problems.append(
                f"column '{column}' is a recoding of the label: each of its values has one class. Remove it."
            )
        elif column in spec.categorical and len(set(cells)) > max(20, len(set(cohort.subjects)) // 2):
            problems.append(
                f"column '{column}' has {len(set(cells))} different words, such as '{cells[0]}', "
                "so it is an id, a date or a path, and not a category. Remove it from the inputs."
            )
    problems.raise_any()
    return spec


def _checked_files(spec: FileInput, cohort: Cohort, study: Study) -> list[Located]:
    located = locate(spec.files(cohort.table))
    attempted = sum(bool(found.files) for found in located)
    if attempted == 0:
        raise InputError(f"column '{spec.column}' is empty in every row of the cohort.")
    require_few_exclusions([found.problem for found in located if found.problem], attempted, study.max_excluded_share)
    contents = file_contents(located)
    Problems(files_shared_by_subjects(contents, cohort.subjects, cohort.table, spec.column)).raise_any()
    return located
