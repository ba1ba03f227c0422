"""The CSV files that alzray writes. A spreadsheet shows users' text in them as text, never as a formula."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alzray.basics.errors import InputError
from alzray.basics.files import atomic
from alzray.tables.packed import OTHER_WORKBOOKS, PARQUET, STATISTICS_READERS, UNPACKERS, WORKBOOKS

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+([eE][+-]?\d+)?$)")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    _write(list(frame.columns), frame.itertuples(index=False, name=None), path)


def write_rows(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Rows may lack keys. The fullest one gives the order of the columns."""
    fullest_first = sorted(rows, key=len, reverse=True)
    header = list(dict.fromkeys(key for row in fullest_first for key in row))
    _write(header, ([row.get(key) for key in header] for row in rows), path)


def unescaped(cells: Iterable[str]) -> list[str]:
    """Text that `write_csv` wrote, as it was."""
    return [re.sub(r"^'(?=[=@+-])", "", cell) for cell in cells]


def _write(header: Sequence[Any], rows: Iterable[Sequence[Any]], path: Path) -> None:
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_cell, header))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if value is None or str(value) in ("nan", "<NA>"):
        return ""
    return value


def require_name_of_a_csv_file(file: Path) -> None:
    """Under another format's name, no program would open it."""
    if file.suffix.lower() in (*WORKBOOKS, *OTHER_WORKBOOKS, *PARQUET, *STATISTICS_READERS, *UNPACKERS):
        raise InputError(f"--out {file.name}: the result is a CSV table, which Excel opens too. Name a .csv file.")
