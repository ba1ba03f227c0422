"""Further tables, such as FreeSurfer's, whose rows a cohort looks up by a key."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from alzray.basics.errors import InputError, Problems
from alzray.cohort.spec import Join
from alzray.tables.reading import read_table
from alzray.tables.table import Table, normal_name

_NO_ROW = -1


def with_joined(
    tables: list[Table], name: str, join: Join, columns: Sequence[str], subject: str, has_own_ids: bool
) -> tuple[list[Table], str]:
    """The cohort's `tables` with the other columns of `join`, and a note on how many rows found theirs.

    `subject` names the column of ids, if any. With `has_own_ids`, the same id in two of `tables` is two people.
    """
    where = f"join.{name}"
    ours, theirs = list(join.keys), list(join.keys.values())
    other = read_table(join.table, [*theirs, *columns])
    lacking = [*other.lacking(theirs), *(problem for table in tables for problem in table.lacking(ours))]
    Problems(f"{where}.by: {problem}" for problem in lacking).raise_any()

    found = [_rows_for(table, other, join, subject, where) for table in tables]
    if has_own_ids and normal_name(subject) in map(normal_name, ours):
        _require_one_owner(found, other, where)
    matched = sum(int((rows != _NO_ROW).sum()) for rows in found)
    if not matched:
        raise InputError(
            f"{where}: no row of {other.name} has a key that the cohort has. The cohort's look like "
            f"'{tables[0].text(ours[0])[0]}', and that table's like '{other.text(theirs[0])[0]}'."
        )
    added = [column for column in other.header if column and normal_name(column) not in map(normal_name, theirs)]
    joined = [_widened(table, name, other, added, rows) for table, rows in zip(tables, found, strict=True)]
    return joined, f"{matched} of {sum(map(len, tables))} rows are in the joined table {name}"


def _require_one_owner(found: list[np.ndarray], other: Table, where: str) -> None:
    rows, owners = np.unique(np.concatenate([np.unique(own) for own in found]), return_counts=True)
    shared = rows[(owners > 1) & (rows != _NO_ROW)]
    if len(shared):
        raise InputError(
            f"{where}: {other.places[shared[0]]} would go to two people, who have the same id in different cohorts. "
            "Give that table a column `cohort`, and add it to `by`."
        )


def _comparable(sides: Sequence[tuple[Table, str]], is_id: bool) -> list[list[str]]:
    """A key's cells in both tables. They match as numbers, unless that could merge two ids such as 1.1 and 1.10."""
    cells = [_keys_and_spellings(table, column) for table, column in sides]
    spellings = [Counter(key for key, _ in set(own)) for own in cells]

    def is_ambiguous(key: str) -> bool:
        return is_id or any(counts[key] > 1 for counts in spellings)

    return [[spelling if is_ambiguous(key) else key for key, spelling in own] for own in cells]


def _keys_and_spellings(table: Table, column: str) -> list[tuple[str, str]]:
    """The two differ only for a fraction."""
    rows = zip(table.keys(column), table.text(column), table.numbers_where_possible(column), strict=True)
    return [(key, cell.replace(",", ".") if number % 1 > 0 else key) for key, cell, number in rows]


def _rows_for(table: Table, other: Table, join: Join, subject: str, where: str) -> np.ndarray:
    columns = list(join.keys.values())
    by_key = [
        _comparable([(table, ours), (other, theirs)], is_id=normal_name(ours) == normal_name(subject))
        for ours, theirs in join.keys.items()
    ]
    wanted, offered = (list(zip(*side, strict=True)) for side in zip(*by_key, strict=True))
    needed = {key for key in wanted if all(key)}
    row_of: dict[tuple[str, ...], int] = {}
    for row, key in enumerate(offered):
        if key in needed and row_of.setdefault(key, row) != row:
            raise InputError(
                f"{where}: {other.places[row_of[key]]} and {other.places[row]} have the same {' and '.join(columns)}. "
                "Remove one, or add a column to `by` that tells them apart, such as the visit."
            )
    return np.array([row_of.get(key, _NO_ROW) for key in wanted])


def _widened(table: Table, name: str, other: Table, added: list[str], rows: np.ndarray) -> Table:
    """A column that the cohort has already is added as `<name>.<column>`."""
    header = [f"{name}.{column}" if table.has(column) else column for column in added]
    own = [
        table.portable_text(column) if table.has_once(column) else cells
        for column, cells in zip(table.header, table.columns, strict=True)
    ]
    cells = []
    for column in added:
        text = other.portable_text(column) if other.has_once(column) else np.full(len(other), "", dtype=object)
        cells.append(np.where(rows == _NO_ROW, "", text[rows]))
    with_points = [column for column in table.header if table.is_portable(column)]
    with_points += [title for title, column in zip(header, added, strict=True) if other.is_portable(column)]
    return replace(
        table,
        header=[*table.header, *header],
        columns=[*own, *cells],
        any_comma_counts=False,
        with_points=frozenset(map(normal_name, with_points)),
        _numbers={},
    )
