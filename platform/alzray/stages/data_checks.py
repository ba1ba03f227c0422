"""What is refused in a study's data, since it would give a wrong answer or a leak."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd

from alzray.basics.errors import InputError, Problems, some
from alzray.cohort.cohort import Cohort
from alzray.cohort.copies import rows_entered_twice
from alzray.cohort.leakage import files_shared_by_subjects, giveaway_auc, recodes_label
from alzray.cohort.likeness import Likeness
from alzray.cohort.people import people_under_two_ids
from alzray.cohort.spec import CohortSpec
from alzray.inputs.base import FileInput, Input
from alzray.inputs.duplicates import file_contents
from alzray.inputs.files import Located, locate
from alzray.inputs.table import TableInput
from alzray.study.spec import Study
from alzray.tables.codes import undeclared_codes
from alzray.tables.table import normal_name

_MOST_COMPARED_COLUMNS = 50


def require_few_exclusions(reasons: list[str], attempted: int, limit: float) -> None:
    if reasons and len(reasons) > limit * attempted:
        raise InputError(
            f"{len(reasons)} of {attempted} files are unusable, above `max_excluded_share` ({limit:g}): "
            f"{some(reasons, 3)}. Mend them, or raise that limit."
        )


def checked_table(given: TableInput, cohort: Cohort, study: Study) -> TableInput:
    spec = given.typed(cohort.table)
    values, intended = spec.values(cohort.table), set(map(normal_name, spec.intended))
    problems = Problems(undeclared_codes(cohort.table, spec.numeric, study.real))
    subject_of = pd.factorize(cohort.subjects)[0]  # numbers are quicker to group by than ids, once for each column
    if_intended = "Remove it or, if that is meant, list it under the input's `intended`."
    for column, filled in values.filled().items():
        cells, labels, subjects = values[column][filled], cohort.labels[filled], subject_of[filled]
        is_category = column in spec.categorical
        if normal_name(column) == normal_name(study.label.column):
            problems.append(f"column '{column}' is the label. Remove it from the inputs.")
        elif normal_name(column) == normal_name(study.subject):
            problems.append(f"column '{column}' is the subject's id. Remove it from the inputs.")
        elif not filled.any():
            problems.append(f"column '{column}' is empty in every row of the cohort. Remove it from the inputs.")
        elif is_category and len(set(cells)) == 1 and not filled.all():
            problems.append(
                f"column '{column}' has only '{cells[0]}' and gaps ('-' counts as one), so it would be constant once "
                "they are filled. Write the other value out, such as 'no'."
            )
        elif is_category and len(set(cells)) > max(20, len(set(cohort.subjects)) // 2):
            problems.append(
                f"column '{column}' has {len(set(cells))} different words, such as '{cells[0]}', "
                "so it is an id, a date or a path, and not a category. Remove it from the inputs."
            )
        elif normal_name(column) in intended:
            continue
        elif recodes_label(cells, labels, subjects):
            problems.append(
                f"column '{column}' is a recoding of the label: each of its values has one class. {if_intended}"
            )
        elif alone := giveaway_auc(cells, labels, subjects, len(spec.columns)):
            problems.append(f"column '{column}' all but gives the label: alone, it has AUC {alone:.3f}. {if_intended}")
    problems.raise_any()
    return spec


def checked_files(spec: FileInput, cohort: Cohort, study: Study) -> list[Located]:
    located = locate(spec.files(cohort.table))
    attempted = sum(bool(found.files) for found in located)
    if attempted == 0:
        raise InputError(f"column '{spec.column}' is empty in every row of the cohort.")
    require_few_exclusions([found.problem for found in located if found.problem], attempted, study.max_excluded_share)
    contents = file_contents(located)
    Problems(files_shared_by_subjects(contents, cohort.subjects, cohort.table, spec.column)).raise_any()
    return located


def codes_outside_inputs(cohort: Cohort, spec: CohortSpec) -> list[str]:
    """A range such as `{min: 0.5}` would take 999 for a severe rating."""
    columns = [column for column, condition in spec.filter.items() if not condition.values]
    if not all(condition.values for condition in spec.label.classes.values()):
        columns.append(spec.label.column)
    columns += filter(None, [spec.covariates.age])
    return undeclared_codes(cohort.table, columns, spec.real)


def repeated_people(cohort: Cohort, spec: CohortSpec, inputs: Mapping[str, Input]) -> list[str]:
    if spec.distinct_people:
        return []
    columns = [c for given in inputs.values() if isinstance(given, TableInput) for c in given.columns]
    files = [c for given in inputs.values() if isinstance(given, FileInput) for c in given.cohort_columns()]
    ignored: Sequence[str] = [*files, *filter(None, [spec.subject, spec.label.column, spec.covariates.site])]
    likeness = Likeness(cohort.table, cohort.labels, columns, ignored, spec.covariates.sex)
    is_joined = isinstance(spec.cohort, dict) and spec.subject is not None
    if problems := people_under_two_ids(cohort.subjects, likeness, spec.subject is not None, is_joined):
        return problems
    compared = list(dict.fromkeys([spec.label.column, *spec.covariates.columns().values(), *columns]))
    return rows_entered_twice(cohort.table, cohort.subjects, compared[:_MOST_COMPARED_COLUMNS])
