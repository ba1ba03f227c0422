"""The cohort: the labelled visits that a study uses, and the rows that it leaves out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from alzray.basics.errors import InputError, some
from alzray.cohort.people import ids_spelled_twice
from alzray.cohort.selection import first_visits, matched_subjects, meets
from alzray.cohort.spec import CohortSpec
from alzray.tables.codes import missing_codes, require_known_columns, without_codes
from alzray.tables.files import read_table
from alzray.tables.table import Table, normal_name

JOINED_COLUMN = "cohort"  # added when cohorts are joined, so that `leave_out: cohort` works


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
    labels: np.ndarray  # indices into `classes`
    classes: tuple[str, ...]
    external: np.ndarray  # true for visits of a separate test cohort
    excluded: list[Exclusion] = field(default_factory=list)
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the codes that were emptied, by column

    def __len__(self) -> int:
        return len(self.rows)


def load_cohort(spec: CohortSpec, input_columns: Sequence[str] = ()) -> Cohort:
    table, rows, subjects, external = _read_tables(spec, [*spec.cohort_columns(), *input_columns])
    coded = [column for column in (*spec.cohort_columns(), *input_columns) if column != spec.subject]
    missing = missing_codes(table, spec.missing, spec.real, coded)
    table = without_codes(table, missing)
    labels = _labels(table, spec)
    reasons = np.full(len(table), "", dtype=object)

    def leave_out(where: np.ndarray, reason: str | np.ndarray) -> None:
        reasons[:] = np.where((reasons == "") & where, reason, reasons)

    for column, condition in spec.filter.items():
        leave_out(~meets(table, column, condition), f"outside the filter on {column}")
    values = table.text(spec.label.column)
    leave_out(values == "", f"{spec.label.column} is empty")
    leave_out(labels < 0, f"{spec.label.column} is '" + values + "', which is in no class")
    if (nameless := (subjects == "") & (reasons == "")).any():
        raise InputError(
            f"{table.places[nameless.argmax()]}: column '{spec.subject}' is empty. "
            "Every visit needs its subject's id, or it could be tested against that person's other visits."
        )
    if spec.baseline_by:
        leave_out(~first_visits(table, spec.baseline_by, subjects, reasons == ""), "not the baseline visit")
    if spec.match:
        kept = matched_subjects(table, spec, subjects, labels, (reasons == "") & ~external)
        leave_out(~kept & ~external, "no match for age and sex in the other classes")
    keep = reasons == ""
    classes, joined = tuple(spec.label.classes), isinstance(spec.cohort, dict) and spec.subject is not None
    problems = ids_spelled_twice(subjects[keep], external[keep], table.name, joined)
    for index in np.setdiff1d(np.arange(len(classes)), labels[keep]):
        found = some(sorted(set(values) - {""}), 12)
        problems.append(f"label.classes.{classes[index]}: no row is left in it. {spec.label.column} has: {found}.")
    if external.any() and len(set(labels[keep & external])) < 2:
        found = some(sorted(set(values[external]) - {""}), 12)
        problems.append(
            f"evaluation.test.cohort: fewer than two classes are left in it. Its {spec.label.column} has: {found}."
        )
    if problems:
        raise InputError(*problems)
    excluded = [Exclusion(int(rows[i]), subjects[i], "", reasons[i]) for i in np.flatnonzero(~keep)]
    return Cohort(
        table.take(keep), rows[keep], subjects[keep], labels[keep], classes, external[keep], excluded, missing
    )


def _read_tables(spec: CohortSpec, columns: list[str]) -> tuple[Table, np.ndarray, np.ndarray, np.ndarray]:
    files: list[tuple[str, Path, bool]] = [
        (name, path, False)
        for name, path in (spec.cohort if isinstance(spec.cohort, dict) else {"": spec.cohort}).items()
    ]
    if spec.evaluation.test.cohort:
        files.append(
            ("" if spec.subject and not isinstance(spec.cohort, dict) else "test", spec.evaluation.test.cohort, True)
        )
    columns = list({normal_name(column): column for column in columns}.values())
    tables, subjects, problems = [], [], []
    for name, path, _ in files:
        table = read_table(path, columns)
        if name and not table.has(JOINED_COLUMN):
            table = table.with_text(JOINED_COLUMN, [name] * len(table))
        tables.append(table)
        problems += table.lacking(columns)
        if not problems:
            ids = table.text(spec.subject) if spec.subject else [f"row{row}" for row in range(len(table))]
            subjects += [f"{name}/{id_}" if name and id_ else id_ for id_ in ids]
    if problems:
        raise InputError(*problems)
    for key, codes in (("missing", spec.missing), ("real", spec.real)):
        require_known_columns(codes, key, [column for table in tables for column in table.header])
    external = np.repeat([is_test for _, _, is_test in files], [len(table) for table in tables])
    rows = np.concatenate([np.arange((~external).sum()), np.arange(external.sum())])
    return _joined(tables, columns), rows, np.array(subjects, dtype=object), external


def _joined(tables: list[Table], columns: list[str]) -> Table:
    if len(tables) == 1:
        return tables[0]
    # Columns that the study does not name still help to tell whether two subjects are one person.
    named = set(map(normal_name, columns))
    others = [column for column in tables[0].header if normal_name(column) not in named]
    shared = [column for column in others if not any(table.lacking([column]) for table in tables)]
    cells = [np.concatenate([table.portable_text(column) for table in tables]) for column in columns]
    cells += [np.concatenate([table.text(column) for table in tables]) for column in shared]
    return Table(
        " and ".join(table.name for table in tables),
        [*columns, *shared],
        cells,
        np.concatenate([table.places for table in tables]),
        np.concatenate([table.folders for table in tables]),
        [place for table in tables for place in table.footers],
    )


def _labels(table: Table, spec: CohortSpec) -> np.ndarray:
    member = np.array([meets(table, spec.label.column, condition) for condition in spec.label.classes.values()])
    if (twice := member.sum(axis=0) > 1).any():
        row = twice.argmax()
        names = " and ".join(np.array(list(spec.label.classes))[member[:, row]])
        value = table.text(spec.label.column)[row]
        raise InputError(f"label.classes: '{value}' belongs to both {names}. Decimals are written with a point: 0.5.")
    return np.where(member.any(axis=0), member.argmax(axis=0), -1)
