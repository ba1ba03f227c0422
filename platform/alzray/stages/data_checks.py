"""What is refused in any study's data, since it would give a wrong answer or a leak."""

from __future__ import annotations

from collections.abc import Mapping

from alzray.basics.errors import InputError, Problems, some
from alzray.cohort.cohort import Cohort
from alzray.cohort.copies import rows_entered_twice
from alzray.cohort.leakage import files_shared_by_subjects
from alzray.cohort.likeness import Likeness
from alzray.cohort.people import people_under_two_ids
from alzray.cohort.spec import CohortSpec
from alzray.inputs.contract import ComputedInput, Input, RowInput
from alzray.inputs.duplicates import file_contents
from alzray.inputs.files import Located, locate
from alzray.study.spec import Study

_MOST_COMPARED_COLUMNS = 50


def require_few_exclusions(reasons: list[str], attempted: int, limit: float) -> None:
    if len(reasons) > limit * attempted:
        raise InputError(
            f"{len(reasons)} of {attempted} files are unusable, above `max_excluded_share` ({limit:g}): "
            f"{some(reasons, 3)}. Mend them, or raise that limit."
        )


def checked_files(spec: ComputedInput, cohort: Cohort, study: Study) -> list[Located] | None:
    """None for an input that reads no files."""
    located = locate(spec, cohort.table)
    if located is None:
        return None
    column = spec.cohort_columns()[0]
    attempted = sum(found.is_given for found in located)
    if attempted == 0:
        raise InputError(f"column '{column}' is empty in every row of the cohort.")
    require_few_exclusions([found.problem for found in located if found.problem], attempted, study.max_excluded_share)
    Problems(files_shared_by_subjects(file_contents(located, spec.SHORTEST_DISTINCT_BYTES), cohort, column)).raise_any()
    return located


def repeated_people(cohort: Cohort, spec: CohortSpec, inputs: Mapping[str, Input]) -> list[str]:
    if spec.distinct_people:
        return []
    measured, ignored = [], spec.label.outcome_columns()
    for given in inputs.values():
        if isinstance(given, RowInput):
            measured += given.cohort_columns()
        else:
            ignored += given.cohort_columns()
    ignored += [column for column in (spec.subject, spec.covariates.site) if column]
    likeness = Likeness(
        cohort.table, cohort.target.dealing_groups(cohort.labels), measured, ignored, spec.covariates.sex
    )
    problems = people_under_two_ids(cohort.subjects, likeness, spec.subject is not None, spec.has_joined_ids)
    if problems:
        return problems
    compared = list(dict.fromkeys([*spec.label.cohort_columns(), *spec.covariates.columns().values(), *measured]))
    return rows_entered_twice(cohort.table, cohort.subjects, compared[:_MOST_COMPARED_COLUMNS])
