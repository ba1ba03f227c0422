"""The `table` input: numbers and categories from the cohort's own columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from pydantic import Field, PrivateAttr, model_validator

from alzray.basics.errors import Problems, some
from alzray.basics.settings import Names
from alzray.cohort.anonymity import FEWEST_SUBJECTS, is_shared, medians, shared_levels
from alzray.cohort.leakage import is_diagnostic_score
from alzray.cohort.visits import Columns, Form
from alzray.display.words import joined
from alzray.inputs.contract import MAIN, RowInput
from alzray.tables.codes import undeclared_codes
from alzray.tables.table import Table, normal_name

if TYPE_CHECKING:
    from alzray.cohort.cohort import Cohort
    from alzray.cohort.spec import CohortSpec

_MOST_NAMED_COLUMNS = 20
_MOST_COLUMNS_WITH_NOTES = 30
_FEWEST_WORDS_OF_AN_ID = 20


class TableInput(RowInput):
    version = 1
    NOT_IN_IDENTITY = {"intended"}

    columns: Names = Field(min_length=1)
    categorical: Names = ()
    numeric: Names = ()
    intended: Names = ()  # columns that all but give the label, and are meant to
    _near_copies: tuple[str, ...] = PrivateAttr(())  # those of `intended` that really do

    @model_validator(mode="after")
    def _names_known_columns(self) -> Self:
        known = set(map(normal_name, self.columns))
        for column in (*self.categorical, *self.numeric, *self.intended):
            if normal_name(column) not in known:
                raise ValueError(f"'{column}' is not among `columns`.")
        return self

    def cohort_columns(self) -> list[str]:
        return list(self.columns)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.TABLE}

    @property
    def category_columns(self) -> tuple[str, ...]:
        return self.categorical

    def typed(self, table: Table) -> Self:
        """This input with every column's type fixed, so that new rows are read as the training rows were."""
        said_numeric = set(map(normal_name, self.numeric))
        said_categorical = set(map(normal_name, self.categorical))
        numeric, categorical = [], []
        for column in self.columns:
            if normal_name(column) in said_categorical:
                categorical.append(column)
            elif normal_name(column) in said_numeric or table.is_numeric(column):
                numeric.append(column)
            else:
                categorical.append(column)
        return self.model_copy(update={"numeric": tuple(numeric), "categorical": tuple(categorical)})

    def values(self, table: Table) -> Columns:
        """The columns of a `typed` input."""
        columns = {}
        problems = Problems()
        for column in self.columns:
            with problems.collecting():
                columns[column] = table.categories(column) if column in self.categorical else table.numbers(column)
        problems.raise_any()
        return Columns.of(columns)

    def checked(self, cohort: Cohort, study: CohortSpec) -> Self:
        spec = self.typed(cohort.table)
        values = spec.values(cohort.table)
        intended = set(map(normal_name, spec.intended))
        subject_of = pd.factorize(cohort.subjects)[0]  # numbers are quicker to group by than ids, once for each column
        problems = Problems(undeclared_codes(cohort.table, spec.numeric, study.real))
        for column, is_filled in values.filled().items():
            cells = values[column][is_filled]
            problem = _why_unfit(column, cells, cohort, study)
            if problem:
                problems.append(f"column '{column}' {problem}")
                continue
            is_intended = normal_name(column) in intended
            columns_tried = 1 if is_intended else len(spec.columns)
            leak = cohort.target.leak(cells, cohort.labels[is_filled], subject_of[is_filled], columns_tried)
            if leak and is_intended:
                spec._near_copies += (column,)
            elif leak:
                remedy = "Remove it or, if that is meant, list it under the input's `intended`."
                problems.append(f"column '{column}' {leak}. {remedy}")
        problems.raise_any()
        return spec

    def circular_columns(self) -> dict[str, list[str]]:
        scores = [column for column in self.columns if is_diagnostic_score(column)]
        return {"diagnostic_scores": scores, "near_copies_of_label": list(self._near_copies)}

    def notes(self, cohort: Cohort) -> list[str]:
        values = self.values(cohort.table)
        lines = []
        for column, is_filled in values.filled().items():
            if column in self.categorical:
                lines.append(f"{column} is read as categories: {some(sorted(set(values[column][is_filled])), 8)}")
            if not is_filled.all() and len(self.columns) <= _MOST_COLUMNS_WITH_NOTES:
                lines.append(f"{column} is missing in {(~is_filled).sum()} visits")
        return lines + _too_rare(values, cohort.subjects)

    def described(self) -> str:
        if len(self.columns) > _MOST_NAMED_COLUMNS:
            return f"{len(self.columns)} table columns"
        return f"the columns {joined(self.columns)}"


def _why_unfit(column: str, cells: np.ndarray, cohort: Cohort, study: CohortSpec) -> str:
    """`cells` are the column's filled ones."""
    if normal_name(column) in map(normal_name, study.label.cohort_columns()):
        return "is the label. Remove it from the inputs."
    if normal_name(column) == normal_name(study.subject):
        return "is the subject's id. Remove it from the inputs."
    if not len(cells):
        return "is empty in every row of the cohort. Remove it from the inputs."
    if cells.dtype != object:
        return ""
    words = len(set(cells))
    if words == 1 and len(cells) < len(cohort):
        return (
            f"has only '{cells[0]}' and gaps ('-' counts as one), so it would be constant once they are filled. "
            "Write the other value out, such as 'no'."
        )
    if words > max(_FEWEST_WORDS_OF_AN_ID, len(set(cohort.subjects)) // 2):
        return (
            f"has {words} different words, such as '{cells[0]}', so it is an id, a date or a path, and not a category. "
            "Remove it from the inputs."
        )
    return ""


def _too_rare(values: Columns, subjects: np.ndarray) -> list[str]:
    lines = []
    is_used = is_shared(values.numbers, medians(values.numbers), subjects)
    unused = np.array(values.names)[~is_used].tolist()
    if unused:
        lines.append(f"not used, since under {FEWEST_SUBJECTS} subjects differ from the median: {some(unused)}")
    for column, cells in values.categories.items():
        rare = sorted(set(cells) - {"", *shared_levels(cells, subjects)})
        if rare:
            lines.append(
                f"in {column}, counted as missing, since under {FEWEST_SUBJECTS} subjects have it: {some(rare)}"
            )
    return lines
