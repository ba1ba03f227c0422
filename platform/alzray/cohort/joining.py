"""The rows of a study's one or several cohort files, as one table."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from alzray.basics.errors import InputError, Problems
from alzray.cohort.lookup import with_joined
from alzray.cohort.spec import CohortSpec
from alzray.store.place import Place
from alzray.tables.codes import require_known_columns
from alzray.tables.reading import read_table
from alzray.tables.table import Table, normal_name

JOINED_COLUMN = "cohort"  # added when cohorts are joined, so that `leave_out: cohort` works


@dataclass(frozen=True)
class Rows:
    """All arrays have one entry per row of `table`."""

    table: Table
    numbers: np.ndarray  # from 0, and from 0 again in a separate test cohort
    subjects: np.ndarray
    external: np.ndarray
    notes: list[str]
    training_header: list[str]  # `table` has only the columns that every file has


@dataclass(frozen=True)
class _File:
    place: Place
    prefix: str = ""  # it goes in front of the ids, where those of two files are different people
    is_external: bool = False


def read_rows(spec: CohortSpec, columns: list[str]) -> Rows:
    columns = list({normal_name(column): column for column in columns}.values())
    files = _files(spec)
    tables = [_read(file, [*columns, *spec.key_columns]) for file in files]
    if isinstance(spec.cohort, dict) and normal_name(spec.evaluation.test.leave_out) == JOINED_COLUMN:
        _require_one_cohort_each(tables)
    notes = []
    for name, join in (spec.join or {}).items():
        tables, note = with_joined(tables, name, join, columns, spec.subject or "", spec.has_joined_ids)
        notes.append(note)
    Problems(problem for table in tables for problem in table.lacking(columns)).raise_any()
    header = [column for table in tables for column in table.header]
    require_known_columns(spec.missing, "missing", header)
    require_known_columns(spec.real, "real", header)

    subjects = []
    for file, table in zip(files, tables, strict=True):
        ids = table.text(spec.subject) if spec.subject else [f"row{row}" for row in range(len(table))]
        subjects += [f"{file.prefix}/{id_}" if file.prefix and id_ else id_ for id_ in ids]
    external = np.repeat([file.is_external for file in files], [len(table) for table in tables])
    numbers = np.concatenate([np.arange((~external).sum()), np.arange(external.sum())])
    for_training = [table for file, table in zip(files, tables, strict=True) if not file.is_external]
    training_header = [column for table in for_training for column in table.header]
    return Rows(_joined(tables, columns), numbers, np.array(subjects, dtype=object), external, notes, training_header)


def _require_one_cohort_each(tables: list[Table]) -> None:
    for table in tables:
        if len(set(table.categories(JOINED_COLUMN))) > 1:
            raise InputError(
                f"evaluation.test.leave_out: {table.name} has a column '{JOINED_COLUMN}' of its own, with several "
                "values. Rename it, so that it is not taken for the names of the joined files."
            )


def _files(spec: CohortSpec) -> list[_File]:
    if isinstance(spec.cohort, dict):
        files = [_File(place, prefix=name) for name, place in spec.cohort.items()]
    else:
        files = [_File(spec.cohort)]
    if spec.evaluation.test.cohort:
        shares_ids = spec.subject is not None and not isinstance(spec.cohort, dict)
        files.append(_File(spec.evaluation.test.cohort, prefix="" if shares_ids else "test", is_external=True))
    return files


def _read(file: _File, columns: list[str]) -> Table:
    table = read_table(file.place, columns)
    if file.prefix and not table.has(JOINED_COLUMN):
        return table.with_text(JOINED_COLUMN, [file.prefix] * len(table))
    return table


def _joined(tables: list[Table], columns: list[str]) -> Table:
    if len(tables) == 1:
        return tables[0]
    # Columns that the study does not name still help to tell whether two subjects are one person.
    named = set(map(normal_name, columns))
    others = [column for column in tables[0].header if normal_name(column) not in named]
    shared = [column for column in others if all(table.has_once(column) for table in tables)]
    cells = [np.concatenate([table.portable_text(column) for table in tables]) for column in columns]
    cells += [np.concatenate([table.text(column) for table in tables]) for column in shared]
    return Table(
        " and ".join(table.name for table in tables),
        [*columns, *shared],
        cells,
        np.concatenate([table.places for table in tables]),
        np.concatenate([table.folders for table in tables]),
        [place for table in tables for place in table.footers],
        with_points=frozenset(name for name in named if all(table.is_portable(name) for table in tables)),
    )
