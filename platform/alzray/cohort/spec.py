"""What a study file says about its cohort, labels and folds."""

from __future__ import annotations

from typing import Annotated

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from alzray.basics.settings import Settings
from alzray.store.place import Place
from alzray.tables.codes import Codes
from alzray.tables.conditions import Condition
from alzray.targets.catalogue import parse_target
from alzray.targets.contract import Target


class Covariates(Settings):
    age: str | None = None
    sex: str | None = None
    site: str | None = None
    head_size: str | None = None  # only for models that take deviations

    def columns(self) -> dict[str, str]:
        """The demographics, by their roles."""
        return self.model_dump(exclude={"head_size"}, exclude_none=True)

    def amounts(self) -> dict[str, str]:
        """The columns that hold numbers, by their roles."""
        return self.model_dump(include={"age", "head_size"}, exclude_none=True)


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
    inner_folds: int = Field(5, ge=2, le=50)
    seed: int = Field(0, ge=0, lt=2**31)
    test_seed: int = Field(0, ge=0, lt=2**31)  # apart from `seed`, so that a locked test set stays locked
    fold_table: Place | None = None
    prevalence: float = Field(0.1, gt=0, lt=1)


class CohortSpec(Settings):
    cohort: Place | dict[str, Place]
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
        return self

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
        return files + [file for file in (self.evaluation.test.cohort, self.evaluation.fold_table) if file]

    def cohort_columns(self) -> list[str]:
        named = [self.subject, *self.label.cohort_columns(), self.baseline_by, self.leave_out_column]
        named.append(self.covariates.head_size)
        return [*filter(None, named), *self.covariates.columns().values(), *self.filter]
