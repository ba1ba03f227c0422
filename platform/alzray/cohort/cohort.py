"""The cohort: the labelled visits that a study uses, and the rows that it leaves out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from alzray.basics.errors import InputError, Problems, some
from alzray.cohort.joining import Rows, read_rows
from alzray.cohort.people import ids_spelled_twice
from alzray.cohort.selection import first_visits, matched_subjects, milder_visits
from alzray.cohort.spec import CohortSpec
from alzray.tables.codes import missing_codes, undeclared_codes, without_codes
from alzray.tables.conditions import meets
from alzray.tables.dates import read_times
from alzray.tables.table import Table, normal_name
from alzray.targets.contract import Target
from alzray.targets.selection import Selection


@dataclass(frozen=True)
class Exclusion:
    row: int
    subject: str
    input: str  # empty when the whole row is left out
    reason: str


@dataclass(frozen=True)
class Cohort:
    """All arrays have one entry per visit."""

    table: Table
    rows: np.ndarray  # 0-based among the data rows of the visit's file
    subjects: np.ndarray
    labels: np.ndarray
    target: Target
    external: np.ndarray  # true for visits of a separate test cohort
    excluded: list[Exclusion] = field(default_factory=list)
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the codes that were emptied, by column
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def strata(self) -> np.ndarray:
        return self.target.strata(self.labels)

    def by_stratum(self) -> dict[str, np.ndarray]:
        """For each stratum's name, true for its visits."""
        strata = self.strata
        return {name: strata == position for position, name in enumerate(self.target.stratum_names)}


def load_cohort(
    spec: CohortSpec,
    input_columns: Sequence[str],
    with_history: Callable[[Table, np.ndarray], Table],
    is_for_training: bool = True,
) -> Cohort:
    """`with_history` gets all rows and their subjects before any is left out, since any can be an earlier visit."""
    columns = [*spec.cohort_columns(), *input_columns]
    rows = read_rows(spec, columns)
    missing = missing_codes(rows.table, spec.missing, spec.real, [name for name in columns if name != spec.subject])
    table = with_history(without_codes(rows.table, missing), rows.subjects)
    labels, unlabelled = spec.label.read(table)
    reasons = _reasons_to_leave_out(spec, table, rows, labels, unlabelled)
    is_kept = reasons == ""

    problems = Problems()
    problems += ids_spelled_twice(rows.subjects[is_kept], rows.external[is_kept], table.name, spec.has_joined_ids)
    for problem in _label_problems(spec.label, table, rows, is_kept, is_for_training):
        problems.append(problem + _emptied_by_filter(spec, table))
    problems += _selection_problems(spec, table, rows, is_kept, is_wanted=reasons == unlabelled)
    if not is_kept.all():  # without the rows that are left out, such as CDR 0.5, a code can pass for a step of a scale
        problems += undeclared_codes(table, _columns_that_select(spec), spec.real, among=is_kept)
    problems.raise_any()

    excluded = [Exclusion(int(rows.numbers[at]), rows.subjects[at], "", reasons[at]) for at in np.flatnonzero(~is_kept)]
    return Cohort(
        table=table.take(is_kept),
        rows=rows.numbers[is_kept],
        subjects=rows.subjects[is_kept],
        labels=labels[is_kept],
        target=spec.label,
        external=rows.external[is_kept],
        excluded=excluded,
        missing=missing,
        notes=rows.notes,
    )


def _label_problems(target: Target, table: Table, rows: Rows, is_kept: np.ndarray, is_for_training: bool) -> list[str]:
    if not is_for_training:
        problem = target.scoring_problem(table, is_kept)
        return [f"{table.name}: {problem}"] if problem else []
    problems = target.training_problems(table, is_kept & ~rows.external, rows.subjects)
    if rows.external.any():
        problem = target.scoring_problem(table.take(rows.external), is_kept[rows.external])
        if problem:
            problems.append(f"evaluation.test.cohort: {problem}")
    return problems


def _emptied_by_filter(spec: CohortSpec, table: Table) -> str:
    """Another hospital may spell a filter's values otherwise, and the label would get the blame."""
    for column, condition in spec.filter.items():
        if not meets(table, column, condition).any():
            cells = some(sorted(set(table.text(column))))
            return f" No row meets the filter on {column}, which has: {cells}. Recode it as the study has it."
    return ""


def _selection_problems(
    spec: CohortSpec, table: Table, rows: Rows, is_kept: np.ndarray, is_wanted: np.ndarray
) -> list[str]:
    """A test cohort is judged by itself, since its faults would be lost among the training rows."""
    meets_filter = {column: meets(table, column, condition) for column, condition in spec.filter.items()}
    order = read_times(table, spec.baseline_by) if spec.baseline_by else spec.ages(table)
    problems = []
    for is_own, where in ((~rows.external, ""), (rows.external, "evaluation.test.cohort: ")):
        if not is_own.any():
            continue
        selection = Selection(
            table=table if is_own.all() else table.take(is_own),
            subjects=rows.subjects[is_own],
            meets_filter={column: is_met[is_own] for column, is_met in meets_filter.items()},
            is_wanted=is_wanted[is_own],
            is_kept=is_kept[is_own],
            order=None if order is None else order[is_own],
            takes_first_visits=bool(spec.baseline_by),
        )
        problems += [where + problem for problem in spec.label.selection_problems(selection)]
    return problems


def codes_outside_inputs(cohort: Cohort, spec: CohortSpec, checked: Sequence[str] = ()) -> list[str]:
    """A range such as `{min: 0.5}` would take 999 for a severe rating. The `checked` columns are passed over."""
    columns = [*_columns_that_select(spec), *spec.covariates.amounts().values()]
    columns += [column for column in (spec.covariates.others or {}).values() if cohort.table.is_numeric(column)]
    passed_over = set(map(normal_name, checked))
    return undeclared_codes(cohort.table, [name for name in columns if normal_name(name) not in passed_over], spec.real)


def _columns_that_select(spec: CohortSpec) -> list[str]:
    """Those whose amounts decide whether a row is kept, and its label."""
    filtered = [column for column, condition in spec.filter.items() if condition.is_range]
    return [*filtered, *spec.label.measured_columns()]


def _reasons_to_leave_out(
    spec: CohortSpec, table: Table, rows: Rows, labels: np.ndarray, unlabelled: np.ndarray
) -> np.ndarray:
    """For each row, the first reason that applies, or ""."""
    reasons = np.full(len(table), "", dtype=object)

    def leave_out(where: np.ndarray, reason: str | np.ndarray) -> None:
        reasons[:] = np.where((reasons == "") & where, reason, reasons)

    for column, condition in spec.filter.items():
        leave_out(~meets(table, column, condition), f"outside the filter on {column}")
    leave_out(unlabelled != "", unlabelled)
    is_nameless = (rows.subjects == "") & (reasons == "")
    if is_nameless.any():
        raise InputError(
            f"{table.places[is_nameless.argmax()]}: column '{spec.subject}' is empty. "
            "Every visit needs its subject's id, or it could be tested against that person's other visits."
        )
    if spec.baseline_by:
        is_first = first_visits(table, spec.baseline_by, rows.subjects, labels, reasons == "")
        leave_out(~is_first, "not the baseline visit")
    if spec.match:
        strata = spec.label.strata(labels)
        is_milder = milder_visits(rows.subjects, strata, (reasons == "") & ~rows.external)
        leave_out(is_milder, f"the subject is matched in another {spec.label.stratum_word}")
        is_matched = matched_subjects(table, spec, rows.subjects, strata, (reasons == "") & ~rows.external)
        leave_out(~is_matched & ~rows.external, f"no match for age and sex in the other {spec.label.strata_word}")
    return reasons
