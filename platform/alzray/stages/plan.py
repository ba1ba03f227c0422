"""Checking a study against its data, before any heavy work."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alzray.basics.digests import content_digest, digest
from alzray.basics.errors import InputError, Problems
from alzray.cohort.cohort import Cohort, load_cohort
from alzray.cohort.splits import Split, make_fold_table, splits_of
from alzray.cohort.visits import Form
from alzray.inputs.base import ArrayInput, FileInput, Input
from alzray.inputs.files import Located
from alzray.inputs.kinds import forms, with_sources
from alzray.inputs.table import TableInput
from alzray.models.catalogue import THIRTEEN, family
from alzray.search.spaces import Space, load_space
from alzray.stages.data_checks import checked_files, checked_table, codes_outside_inputs, repeated_people
from alzray.study.spec import ModelSpec, Study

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

    def files_read(self) -> list[Path]:
        study, evaluation = self.study, self.study.evaluation
        cohorts = study.cohort.values() if isinstance(study.cohort, dict) else [study.cohort]
        spaces = (spec.space for spec in study.models.values())
        named = [*cohorts, evaluation.test.cohort, evaluation.fold_table, *spaces]
        listed = [file for visits in self.located.values() for found in visits for file in found.files]
        return [*filter(None, named), *listed]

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
                inputs[name] = checked_table(given, cohort, study)
            elif isinstance(given, FileInput):
                located[name] = checked_files(given, cohort, study)
                inputs[name] = given.settled([found.files[0] for found in located[name] if found.content])
    if study.covariates.age:
        with problems.collecting("covariates.age: "):
            cohort.table.numbers(study.covariates.age)
    with problems.collecting():
        problems += [found for found in codes_outside_inputs(cohort, study) if not any(found in p for p in problems)]
        problems += repeated_people(cohort, study, inputs)
    with problems.collecting():
        fold_table = make_fold_table(cohort, study)
        splits = splits_of(fold_table, cohort.subjects)
    problems.raise_any()
    return Plan(study, cohort, inputs, located, spaces, fold_table, splits)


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
