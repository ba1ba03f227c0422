"""A download's files and tables, and what an importer makes of them."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from alzray.basics.errors import InputError
from alzray.basics.settings import Settings
from alzray.tables.files import read_table
from alzray.tables.table import Table

T = TypeVar("T")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_LARGEST_TABLE_BYTES = 100_000_000  # far above any table that an importer knows


class ImportOptions(Settings):
    window_days: int | None = Field(None, ge=0)
    horizon_months: int = Field(36, ge=1)
    task: str = "cookie"
    label: str | None = None
    subject_pattern: str | None = None


@dataclass
class Imported:
    """Every row has a `subject`. File cells are `Path`s."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    study: dict[str, Any] = field(default_factory=dict)  # what the starter study says about this data set
    found: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by reason

    def leave_out(self, reason: str, what: object) -> None:
        self.left_out.setdefault(reason, []).append(str(what))

    def note_matches(self, columns: Iterable[str]) -> None:
        filled = Counter(column for row in self.rows for column, value in row.items() if is_filled(value))
        self.found += [f"{filled[column]} of {len(self.rows)} visits have {column}" for column in columns]


def is_filled(value: Any) -> bool:
    return value not in (None, "") and not (isinstance(value, float) and math.isnan(value))


def list_files(root: Path) -> list[Path]:
    """Every visible file, in order. Of a folder of DICOM slices, only the first."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Unpack the download, and name the folder that holds it.")
    files, seen = [], set()
    for folder, folders, names in os.walk(root.absolute(), followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        visible = sorted(name for name in names if not name.startswith((".", "~$")))
        slices = [name for name in visible if name.lower().endswith(".dcm")]
        files += [Path(folder, name) for name in (*slices[:1], *(n for n in visible if not n.lower().endswith(".dcm")))]
    return files


def find_tables(
    files: Iterable[Path], kinds: Mapping[str, Sequence[str]], imported: Imported
) -> dict[str, list[Table]]:
    """Knows each table by its columns, since data sets rename their files. The first kind that fits is taken."""
    expected = {column for columns in kinds.values() for column in columns}
    tables: dict[str, list[Table]] = {kind: [] for kind in kinds}
    for file in (file for file in files if file.suffix.lower() in _TABLE_SUFFIXES):
        if file.stat().st_size > _LARGEST_TABLE_BYTES:
            imported.leave_out(f"table over {_LARGEST_TABLE_BYTES / 1e6:.0f} MB", file.name)
            continue
        try:
            table = read_table(file, expected)
        except InputError as error:
            imported.leave_out("unreadable table", error)
            continue
        if kind := next((kind for kind, columns in kinds.items() if all(map(table.has, columns))), None):
            tables[kind].append(table)
            imported.found.append(f"{file.name}: {kind} table, {len(table)} rows")
        else:
            imported.leave_out("table with none of the known sets of columns", file.name)
    return tables


def cells(table: Table, numeric: Mapping[str, str], worded: Mapping[str, str]) -> list[dict[str, Any]]:
    """The table's rows under our column names. Columns that it lacks are skipped."""
    columns = {ours: table.numbers(theirs).tolist() for ours, theirs in numeric.items() if table.has(theirs)}
    columns |= {ours: list(table.text(theirs)) for ours, theirs in worded.items() if table.has(theirs)}
    return [{name: values[row] for name, values in columns.items()} for row in range(len(table))]


def nearest(dated: Iterable[tuple[int, T]], day: int, window_days: int) -> tuple[int, T] | None:
    """The record nearest to `day`, within the window. A tie goes to the earlier one."""
    close = [record for record in dated if abs(record[0] - day) <= window_days]
    return min(close, key=lambda record: (abs(record[0] - day), record[0]), default=None)


def sex(word: str) -> str:
    return word[:1].upper() if word[:1].upper() in ("F", "M") else ""
