"""What a study file says about its cohort, labels and folds."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from alzray.basics.settings import Names, Settings
from alzray.cohort.covariates import Covariates
from alzray.store.place import Place
from alzray.tables.codes import Codes
from alzray.tables.conditions import Condition
from alzray.tables.table import Table, normal_name
from alzray.targets.catalogue import parse_target
from alzray.targets.contract import Target


class Join(Settings):
    table: Place
    by: dict[str, str] | Names = Field(min_length=1)  # the key's columns; or the cohort's, each with the table's

    @property
    def keys(self) -> dict[str, str]:
        return self.by if isinstance(self.by, dict) else {column: column for column in self.by}


class Matching(Settings):
    age_within_years: float = Field(3.0, ge=0)


class TestScheme(Settings):
    __test__ = False

    fraction: float | None = Field(None, gt=0, lt=1)
    folds: int | None = Field(None, ge=2, le=100)
    leave_out: str | None = None
    cohort: Place | None = None

    @model_validator(mode="after")
    def _is_one_scheme(self) -> TestScheme:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of `fraction`, `folds`, `leave_out` and `cohort`.")
        return self

    @property
    def is_locked(self) -> bool:
        """Whether the test subjects are also kept from the registered model."""
        return self.fraction is not None or self.cohort is not None


class Evaluation(Settings):
    test: TestScheme = TestScheme(fraction=0.2)
    repeats: int = Field(1, ge=1, le=20)  # of the outer folds, each with the subjects dealt anew
    inner_folds: int = Field(5, ge=2, le=50)
    seed: int = Field(0, ge=0, lt=2**31)
    test_seed: int = Field(0, ge=0, lt=2**31)  # apart from `seed`, so that a locked test set stays locked
    fold_table: Place | None = None
    prevalence: float = Field(0.1, gt=0, lt=1)

    @model_validator(mode="after")
    def _repeats_only_folds(self) -> Evaluation:
        if self.repeats > 1 and not self.test.folds:
            raise ValueError("`repeats` needs `test: {folds: ...}`.")
        return self


class CohortSpec(Settings):
    cohort: Place | dict[str, Place]
    join: dict[str, Join] | None = None
    subject: str | None = None
    each_row_is_a_person: bool = False
    label: Annotated[SerializeAsAny[Target], BeforeValidator(parse_target)]
    covariates: Covariates = Covariates()
    missing: Codes = ()
    real: Codes = ()  # values that only look like codes
    distinct_people: bool = False  # the user has checked that subjects who look like one person are not
    filter: dict[str, Condition] = Field(default_factory=dict)
    baseline_by: str | None = None
    match: Matching | None = None
    evaluation: Evaluation = Evaluation()

    @model_validator(mode="after")
    def _names_subjects(self) -> CohortSpec:
        if (self.subject is None) != self.each_row_is_a_person:
            raise ValueError(
                "subject: name the column that identifies a person or, only if nobody has two rows, "
                "set `each_row_is_a_person: true` instead."
            )
        if self.match and not (self.covariates.age and self.covariates.sex):
            raise ValueError("match: matching needs `covariates: {age: ..., sex: ...}`.")
        if self.match and not self.label.is_diagnosis:  # matching on a later event would overstate every risk
            raise ValueError(f"match: a label of kind {self.label.kind} has no groups to match.")
        if self.counts_down(self.baseline_by):
            raise ValueError("baseline_by: the label's time is least at the last visit. Name the visit's date or age.")
        return self

    def is_outcome(self, column: str | None) -> bool:
        return normal_name(column) in map(normal_name, self.label.outcome_columns())

    def ages(self, table: Table) -> np.ndarray | None:
        """For the checks, which also take a column that is plainly named so. A word counts as a gap."""
        column = self.covariates.age or "age"
        return table.numbers_where_possible(column) if table.has_once(column) else None

    def counts_down(self, column: str | None) -> bool:
        """Whether it is the time to the label's event, which cannot put visits in order. A predicted age can."""
        return self.is_outcome(column) and normal_name(column) != normal_name(self.label.column)

    @property
    def demographic_roles(self) -> list[str]:
        """Those that a control may predict from."""
        return self.covariates.roles_beside(self.label.outcome_columns())

    @property
    def key_columns(self) -> list[str]:
        """By which the cohort's rows find theirs in joined tables."""
        return [column for join in (self.join or {}).values() for column in join.keys]

    @property
    def leave_out_column(self) -> str | None:
        name = self.evaluation.test.leave_out
        if name is None:
            return None
        return self.covariates.columns().get(name, name)

    @property
    def has_joined_ids(self) -> bool:
        """Whether each id has its cohort's name in front."""
        return isinstance(self.cohort, dict) and self.subject is not None

    def cohort_files(self) -> list[Place]:
        files = list(self.cohort.values()) if isinstance(self.cohort, dict) else [self.cohort]
        files += [join.table for join in (self.join or {}).values()]
        return files + [file for file in (self.evaluation.test.cohort, self.evaluation.fold_table) if file]

    def cohort_columns(self) -> list[str]:
        named = [self.subject, *self.label.cohort_columns(), self.baseline_by, self.leave_out_column]
        return [*filter(None, named), *self.covariates.all_columns().values(), *self.filter]
