"""A download's files and tables, and what an importer makes of them."""

from __future__ import annotations

import itertools
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from alzray.basics.errors import InputError
from alzray.basics.settings import Settings
from alzray.mri import DICOM_SUFFIXES
from alzray.tables.packed import STATISTICS_READERS
from alzray.tables.reading import read_table
from alzray.tables.table import Table

MMSE_LABEL = {"kind": "number", "column": "mmse", "min": 0, "max": 30}

_VOLUME_SUFFIXES = (".nii", ".nii.gz", ".mgz", ".mgh", ".hdr", ".hdr.gz")
_DICOM_SIGNATURE, _DICOM_PREAMBLE_BYTES = b"DICM", 128
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".csv.gz", ".tsv.gz", *STATISTICS_READERS)
_LARGEST_TABLE_BYTES = 100_000_000  # far above any table that an importer knows


class ImportOptions(Settings):
    """The options of `import_cohort`, which describes each of them."""

    window_days: int | None = Field(None, ge=0)
    horizon_months: int = Field(36, ge=1)
    task: str = "cookie"
    label: str | None = None
    subject_pattern: str | None = None


@dataclass
class Imported:
    """What an importer made of a download. Every row has a `subject`, and a cell that names a file is a `Path`."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    study: dict[str, Any] = field(default_factory=dict)  # what the starter study says about this data set
    found: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by reason

    def leave_out(self, reason: str, what: object) -> None:
        self.left_out.setdefault(reason, []).append(str(what))

    def leave_out_absent(self, reason: str, people: Iterable[str]) -> None:
        """Lists those of `people` who have no row."""
        for person in sorted(set(people) - {row["subject"] for row in self.rows}):
            self.leave_out(reason, person)

    def note_matches(self, columns: Iterable[str]) -> None:
        """Notes how many visits have a value in each of `columns`."""
        filled = Counter(column for row in self.rows for column, value in row.items() if is_filled(value))
        self.found += [f"{filled[column]} of {len(self.rows)} visits have {column}" for column in columns]


def is_filled(value: Any) -> bool:
    if isinstance(value, float):
        return not math.isnan(value)
    return value not in (None, "")


def list_files(root: Path) -> list[Path]:
    """Lists every visible file, in order. A folder of DICOM slices is represented by its first slice."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Name the folder that holds the download, or its .zip file.")
    files = []
    seen_folders = set()
    for folder, subfolders, names in os.walk(root.absolute(), followlinks=True):
        real_folder = os.path.realpath(folder)
        if real_folder in seen_folders:  # reached again through a link
            subfolders.clear()
            continue
        seen_folders.add(real_folder)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        visible = sorted(name for name in names if not name.startswith((".", "~$")))
        slices = dicom_slices(Path(folder), visible)
        others = sorted(set(visible) - set(slices))
        files += [Path(folder, name) for name in slices[:1] + others]
    return files


def dicom_slices(folder: Path, names: Sequence[str]) -> list[str]:
    """Those of a folder's files that are DICOM. A scanner may name them IM0001, or by a number with points in it."""
    named = [name for name in names if name.lower().endswith(DICOM_SUFFIXES)]
    bare = [name for name in names if not Path(name).suffix.strip(".0123456789") and name.upper() != "DICOMDIR"]
    return named or list(itertools.dropwhile(lambda name: not _has_dicom_signature(folder / name), bare))


def _has_dicom_signature(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        stream.seek(_DICOM_PREAMBLE_BYTES)
        return stream.read(len(_DICOM_SIGNATURE)) == _DICOM_SIGNATURE


def scan_path(file: Path) -> Path:
    """The path that a cohort gives for a listed file: the file itself or, for a DICOM slice, its folder."""
    return file.parent if dicom_slices(file.parent, [file.name]) else file


def is_scan(file: Path) -> bool:
    """An Analyze scan is known by its header."""
    return file.name.lower().endswith(_VOLUME_SUFFIXES) or scan_path(file) != file


def find_tables(
    files: Iterable[Path], kinds: Mapping[str, Sequence[str]], imported: Imported
) -> dict[str, list[Table]]:
    """Recognises each table by its columns, since data sets rename their files. The first kind that fits wins."""
    expected = {column for columns in kinds.values() for column in columns}
    tables: dict[str, list[Table]] = {kind: [] for kind in kinds}
    for file in files:
        if not file.name.lower().endswith(_TABLE_SUFFIXES):
            continue
        if file.stat().st_size > _LARGEST_TABLE_BYTES:
            imported.leave_out(f"table over {_LARGEST_TABLE_BYTES / 1e6:.0f} MB", file.name)
            continue
        try:
            table = read_table(file, expected)
        except InputError as error:
            imported.leave_out("unreadable table", error)
            continue
        kind = _kind_of(table, kinds)
        if kind is None:
            imported.leave_out("table with none of the known sets of columns", file.name)
            continue
        tables[kind].append(table)
        imported.found.append(f"{file.name}: {kind} table, {len(table)} rows")
    return tables


def _kind_of(table: Table, kinds: Mapping[str, Sequence[str]]) -> str | None:
    for kind, columns in kinds.items():
        if all(table.has(column) for column in columns):
            return kind
    return None


def cells(table: Table, numeric: Mapping[str, str], worded: Mapping[str, str]) -> list[dict[str, Any]]:
    """The table's rows under our column names.

    `numeric` and `worded` map our names to the table's. A column that the table lacks is skipped.
    """
    columns = {ours: table.numbers(theirs).tolist() for ours, theirs in numeric.items() if table.has(theirs)}
    columns |= {ours: list(table.text(theirs)) for ours, theirs in worded.items() if table.has(theirs)}
    return [{name: values[row] for name, values in columns.items()} for row in range(len(table))]


def nearest[T](dated: Iterable[tuple[int, T]], day: int, window_days: int) -> tuple[int, T] | None:
    """The record nearest to `day`, within the window. A tie goes to the earlier one."""
    close = [record for record in dated if abs(record[0] - day) <= window_days]
    return min(close, key=lambda record: (abs(record[0] - day), record[0]), default=None)


def sex(word: str, is_coded: bool = False) -> str:
    """Gives "F" or "M" for a word that starts with that letter, and "" for any other. As codes, 1 is M and 2 is F."""
    initial = word[:1].upper()
    if is_coded:
        initial = {"1": "M", "2": "F"}.get(initial, initial)
    return initial if initial in ("F", "M") else ""
