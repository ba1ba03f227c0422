"""The `table` input: numbers and categories from the cohort's own columns."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from alzray.basics.errors import InputError
from alzray.basics.settings import Names
from alzray.cohort.visits import Columns, Form
from alzray.inputs.base import MAIN, Input
from alzray.tables.table import Table, normal_name


class TableInput(Input):
    columns: Names = Field(min_length=1)
    categorical: Names = ()
    numeric: Names = ()
    intended: Names = ()  # columns that all but give the label, and are meant to

    @model_validator(mode="after")
    def _names_known_columns(self) -> Self:
        known = {normal_name(column) for column in self.columns}
        if strays := [
            column for column in (*self.categorical, *self.numeric, *self.intended) if normal_name(column) not in known
        ]:
            raise ValueError(f"'{strays[0]}' is not among `columns`.")
        return self

    def cohort_columns(self) -> list[str]:
        return list(self.columns)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.TABLE}

    def typed(self, table: Table) -> Self:
        """This input with every column's type fixed, so that new rows are read as the training rows were."""
        given = {normal_name(c): True for c in self.numeric} | {normal_name(c): False for c in self.categorical}
        is_numeric = {
            c: given[normal_name(c)] if normal_name(c) in given else table.is_numeric(c) for c in self.columns
        }
        numeric = tuple(column for column in self.columns if is_numeric[column])
        categorical = tuple(column for column in self.columns if not is_numeric[column])
        return self.model_copy(update={"numeric": numeric, "categorical": categorical})

    def values(self, table: Table) -> Columns:
        """The columns of a `typed` input."""
        columns, problems = {}, []
        for column in self.columns:
            try:
                columns[column] = table.categories(column) if column in self.categorical else table.numbers(column)
            except InputError as error:
                problems += error.problems
        if problems:
            raise InputError(*problems)
        return Columns.of(columns)
