"""The `table` input: numbers and categories from the cohort's own columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from pydantic import Field, PrivateAttr, StrictBool, model_validator

from alzray.basics.errors import InputError, Problems, some
from alzray.basics.settings import Names
from alzray.cohort.anonymity import FEWEST_SUBJECTS, is_shared, medians, shared_levels
from alzray.cohort.leakage import is_diagnostic_score
from alzray.cohort.visits import Columns, Form
from alzray.display.words import joined
from alzray.inputs.contract import MAIN, RowInput
from alzray.inputs.history import change_per_year
from alzray.tables.codes import undeclared_codes
from alzray.tables.dates import holds_dates, read_times, unreadable_times
from alzray.tables.patterns import is_pattern, matching
from alzray.tables.table import Table, normal_name

if TYPE_CHECKING:
    from alzray.cohort.cohort import Cohort
    from alzray.cohort.spec import CohortSpec

_MOST_NAMED_COLUMNS = 20
_MOST_COLUMNS_WITH_NOTES = 30
_FEWEST_WORDS_OF_AN_ID = 20


class TableInput(RowInput):
    version = 1
    NOT_IN_IDENTITY = {"intended", "years_are_dates"}
    ADDED_LATER = {"exclude", "change", "years"}

    columns: Names = Field(min_length=1)
    exclude: Names = ()  # from those that the patterns in `columns` match
    change: StrictBool | Names = ()  # the columns whose change per year is added; true stands for every numeric one
    years: str | None = None  # when each visit was, as a date or in years
    years_are_dates: bool | None = None  # `typed` sets it
    categorical: Names = ()
    numeric: Names = ()
    intended: Names = ()  # columns that all but give the label, and are meant to
    _near_copies: tuple[str, ...] = PrivateAttr(())  # those of `intended` that really do

    @model_validator(mode="after")
    def _names_known_columns(self) -> Self:
        if bool(self.change) != bool(self.years):
            raise ValueError(
                "`change` and `years` go together. `years` names the column with each visit's date or age."
            )
        if self.has_patterns:
            return self
        known = set(map(normal_name, self.columns))
        for names in self._lists().values():
            for column in names:
                if normal_name(column) not in known:
                    raise ValueError(f"'{column}' is not among `columns`.")
        return self

    def _lists(self) -> dict[str, tuple[str, ...]]:
        """The keys that name some of `columns`."""
        lists = {"categorical": self.categorical, "numeric": self.numeric, "intended": self.intended}
        return lists if isinstance(self.change, bool) else lists | {"change": self.change}

    @property
    def has_patterns(self) -> bool:
        names = [*self.columns, *(name for own in self._lists().values() for name in own)]
        return bool(self.exclude) or any(map(is_pattern, names))

    def with_header(self, columns: Sequence[str]) -> Self:
        chosen = []
        for name in self.columns:  # a plain name stays, so that it gets the usual message if it is wrong
            chosen += matching([name], columns, "columns") if is_pattern(name) else [name]
        excluded = set(map(normal_name, matching(self.exclude, chosen, "exclude")))
        kept = tuple({normal_name(name): name for name in chosen if normal_name(name) not in excluded}.values())
        if not kept:
            raise InputError("exclude: no column is left.")
        lists = {key: tuple(matching(names, kept, key)) for key, names in self._lists().items()}
        return self.model_copy(update={"columns": kept, "exclude": (), **lists})

    def cohort_columns(self) -> list[str]:
        return [*self.columns, self.years] if self.years else list(self.columns)

    @property
    def numeric_columns(self) -> list[str]:
        return [column for column in self.columns if column not in self.categorical]

    def history_columns(self, table: Table) -> list[str]:
        if not isinstance(self.change, bool):
            return list(self.change)
        if not self.change:
            return []
        passed_over = set(map(normal_name, [self.years, *self.categorical]))
        return [name for name in self.columns if normal_name(name) not in passed_over and table.is_numeric(name)]

    def clock_columns(self) -> list[str]:
        return [self.years] if self.change and self.years else []

    def unreadable_times(self, table: Table) -> dict[str, np.ndarray]:
        if self.years is None or self.years_are_dates is None:
            return {}
        return {self.years: unreadable_times(table, self.years, self.years_are_dates)}

    def history(self, table: Table, subjects: np.ndarray) -> dict[str, np.ndarray]:
        columns = self.history_columns(table)
        if not (columns and self.years):
            return {}
        values = np.column_stack([table.numbers(column) for column in columns])
        slopes = change_per_year(values, read_times(table, self.years), subjects)
        return dict(zip(map(self._change_column, columns), slopes.T, strict=True))

    def _change_column(self, column: str) -> str:
        return f"change of {column} over {self.years}"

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
        change = self.history_columns(table)
        if self.change is True:  # a column that was measured only once has none
            change = [name for name in change if self._has_change(table, name)]
        types = {"numeric": tuple(numeric), "categorical": tuple(categorical)}
        years = self.years if change else None
        clock = {"years": years, "years_are_dates": holds_dates(table, years) if years else None}
        return self.model_copy(update={**types, **clock, "change": tuple(change)})

    def _has_change(self, table: Table, column: str) -> bool:
        added = self._change_column(column)
        return table.has(added) and bool(np.isfinite(table.numbers(added)).any())

    def values(self, table: Table) -> Columns:
        """The columns of a `typed` input."""
        columns = {}
        problems = Problems()
        for column in self.columns:
            with problems.collecting():
                columns[column] = table.categories(column) if column in self.categorical else table.numbers(column)
        problems.raise_any()
        for column in self.history_columns(table):
            columns[f"{column} per year"] = table.numbers(self._change_column(column))
        return Columns.of(columns)

    def checked(self, cohort: Cohort, study: CohortSpec) -> Self:
        if self.years and study.counts_down(self.years):
            raise InputError("years: by the label's time, change would come from later visits. Name the date or age.")
        spec = self.typed(cohort.table)
        if self.change and not any(self._has_change(cohort.table, name) for name in spec.history_columns(cohort.table)):
            raise InputError(
                f"change: no visit of the study has an earlier one of the same subject, by {self.years}, with these "
                "columns filled. That needs `subject`, and visits at least three months apart."
            )
        values = spec.values(cohort.table)
        intended = set(map(normal_name, spec.intended))
        subject_of = pd.factorize(cohort.subjects)[0]  # numbers are quicker to group by than ids, once for each column
        problems = Problems(undeclared_codes(cohort.table, spec.numeric, study.real))
        ages = study.ages(cohort.table)
        for column, is_filled in values.filled().items():
            cells = values[column][is_filled]
            problem = _why_unfit(column, cells, cohort, study)
            if problem:
                problems.append(f"column '{column}' {problem}")
                continue
            is_intended = normal_name(column) in intended
            columns_tried = 1 if is_intended else len(spec.columns)
            leak = cohort.target.leak(cells, cohort.labels[is_filled], subject_of[is_filled], columns_tried)
            if not leak and ages is not None and cells.dtype != object:
                has_both = is_filled & np.isfinite(ages)
                own = (array[has_both] for array in (values[column], ages, cohort.labels, subject_of))
                leak = cohort.target.leak_beside_age(*own)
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
        if not isinstance(self.change, tuple) or not self.change:
            return _in_words(self.columns)
        return f"{_in_words(self.columns)}, with the slope per year of {_in_words(self.change)} up to each visit"


def _in_words(columns: Sequence[str]) -> str:
    if len(columns) > _MOST_NAMED_COLUMNS:
        return f"{len(columns)} table columns"
    return f"the columns {joined(columns)}"


def _why_unfit(column: str, cells: np.ndarray, cohort: Cohort, study: CohortSpec) -> str:
    """`cells` are the column's filled ones."""
    if study.is_outcome(column):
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
    if len(cells) < len(cohort) and not "".join(set(cells)).strip("+±"):
        return "has grades such as '+' and gaps ('-' counts as one). Write the lowest grade out, such as 'none'."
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
