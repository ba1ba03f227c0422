"""The cells of new rows that a model cannot take. Each is emptied, and its row gets a problem."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alzray.cohort.visits import Columns
from alzray.evaluation.familiarity import Described, is_off_by_a_thousand, likely_codes
from alzray.inputs.contract import Input, RowInput, with_history
from alzray.tables.numbers import could_have_either_mark
from alzray.tables.table import Table

RowProblems = list[list[str]]  # for each row, what went wrong

_NO_TIME = "column '{column}' has '{cell}', but needs a date if the training rows had dates, or else years"
_NO_NUMBER = "column '{column}' should hold a number, but has '{cell}'"
_CODE = (
    "column '{column}' has {cell}, which looks like a missing-value code and lies far from the training values. "
    "Empty it if it is one. If it is real, the model's study must list it under `real`"
)
_EITHER_MARK = (
    "column '{column}' has {cell}, whose mark may be a decimal one or lie between thousands, and the training values "
    "suggest that it was misread. Write it as in 1344, or as in 1.3440"
)


def without_unfit_cells(
    table: Table, inputs: Mapping[str, Input], training: Mapping[str, Any], problems: RowProblems
) -> Table:
    """`training` is what the model knows of its training rows."""
    real = training.get("real", {})  # format 1 has neither this nor clocks
    nobody = np.full(len(table), "", dtype=object)
    for name, spec in inputs.items():
        if not (isinstance(spec, RowInput) and spec.numeric_columns):
            continue
        table = _refusing(table, spec.unreadable_times(table), _NO_TIME, problems)
        words = {column: table.words(column) for column in spec.numeric_columns}
        table = _refusing(table, words, _NO_NUMBER, problems)
        values = spec.values(with_history([spec], table, nobody))
        table = _refusing_odd_numbers(table, spec.numeric_columns, values, training["inputs"][name], real, problems)
    for column, described in training.get("clocks", {}).items():
        values = Columns.of({column: table.numbers_where_possible(column)})
        table = _refusing_odd_numbers(table, [column], values, described, real, problems)
    return table


def _refusing_odd_numbers(
    table: Table,
    columns: Sequence[str],
    values: Columns,
    described: Described,
    real: Mapping[str, list[float]],
    problems: RowProblems,
) -> Table:
    is_code = likely_codes(values, described)
    is_off = is_off_by_a_thousand(values, described)
    codes, misread = {}, {}
    for column in columns:
        if is_code[column].any():
            codes[column] = is_code[column] & ~np.isin(values[column], real.get(column, []))
        if is_off[column].any():
            misread[column] = is_off[column] & np.array(list(map(could_have_either_mark, table.text(column))))
    return _refusing(_refusing(table, codes, _CODE, problems), misread, _EITHER_MARK, problems)


def _refusing(table: Table, cells: Mapping[str, np.ndarray], reason: str, problems: RowProblems) -> Table:
    for column, is_refused in cells.items():
        for row in np.flatnonzero(is_refused):
            problems[row].append(reason.format(column=column, cell=table.text(column)[row]))
    return table.emptied(cells)
