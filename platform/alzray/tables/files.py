"""Tables on disk: CSV, TSV, xlsx and Parquet as people save them, and the CSV files that alzray writes."""

from __future__ import annotations

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alzray.basics.errors import InputError
from alzray.basics.files import atomic
from alzray.basics.text import read_text, require_within
from alzray.store.addresses import as_given, local
from alzray.tables.footers import count_footers
from alzray.tables.table import Table, is_missing, normal_name

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_BYTES = 500_000_000
_HEADER_WITHIN_ROWS = 30
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+([eE][+-]?\d+)?$)")

Rows = Iterator[tuple[int, list[str]]]  # line number and cells


def read_table(path: Path, expected: Iterable[str], keep_positions: bool = False) -> Table:
    """Reads a table. Its separator, sheet and header row are those that show the most `expected` column names.

    Blank rows and repeats of the header are passed over, unless `keep_positions` is set.
    """
    require_within(path := local(path), MAX_TABLE_BYTES)
    folder = path.parent
    if path.suffix.lower() in (".parquet", ".pq"):
        import pandas as pd

        try:
            frame = pd.read_parquet(path)
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: not a readable Parquet file ({error}).") from None
        return Table.of_frame(frame.reset_index(drop=frame.index.names == [None]), str(path), folder)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: this format is not read. Save the table as .xlsx or .csv.")
    readings = _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _separated(path)
    header, rows = _find_header(path, readings, {normal_name(name) for name in expected})
    lines, body = [], []
    try:
        for line, cells in rows:
            if keep_positions or (any(cell.strip() for cell in cells) and cells != header):
                lines.append(line)
                body.append(cells)
    except csv.Error as error:
        raise InputError(f"{path}: {error} after line {lines[-1] if lines else 1}. Is a quote left open?") from None
    end = len(body) - count_footers(body, len(header))
    footers = [f"{path}, line {line}" for line in lines[end:]]
    body, lines = body[:end], lines[:end]
    body = [_fitted(cells, header, f"{path}, line {line}") for line, cells in zip(lines, body, strict=True)]
    if not body:
        raise InputError(f"{path}: the table has a header and no rows.")
    table = Table.of_columns(str(path), header, zip(*body, strict=True), [f"{path}, line {n}" for n in lines], folder)
    return replace(table, footers=footers)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    _write(list(frame.columns), frame.itertuples(index=False, name=None), path)


def write_rows(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Rows may lack keys; the fullest one gives the order of the columns."""
    header = list(dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row))
    _write(header, ([row.get(key) for key in header] for row in rows), path)


def _write(header: Sequence[Any], rows: Iterable[Sequence[Any]], path: Path) -> None:
    """A spreadsheet shows users' text as text, never as a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return "'" * bool(_FORMULA.match(value)) + as_given(value)
        return "" if value is None or str(value) in ("nan", "<NA>") else value

    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows(map(cell, row) for row in itertools.chain([header], rows))


def unescaped(cells: Iterable[str]) -> list[str]:
    """Text that `write_csv` wrote, as it was."""
    return [re.sub(r"^'(?=[=@+-])", "", cell) for cell in cells]


def _separated(path: Path) -> list[Callable[[], Rows]]:
    stream = io.StringIO(read_text(path, MAX_TABLE_BYTES), newline="")

    def rows(separator: str) -> Rows:
        stream.seek(0)
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
        for cells in reader:
            yield reader.line_num, cells

    return [partial(rows, separator) for separator in ",;\t|"]


def _sheets(path: Path) -> list[Callable[[], Rows]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * MAX_TABLE_BYTES:
                raise InputError(f"{path}: the workbook unpacks to over {4 * MAX_TABLE_BYTES / 1e9:g} GB.")
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise InputError(f"{path}: not a readable .xlsx workbook ({error}).") from None

    def rows(sheet: Any) -> Rows:
        sheet.reset_dimensions()  # some writers state a wrong size
        width = 0
        for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
            width = max(width, len(values))
            yield line, ["" if value is None else str(value) for value in values] + [""] * (width - len(values))

    return [partial(rows, sheet) for sheet in workbook.worksheets]


def _find_header(path: Path, readings: Sequence[Callable[[], Rows]], expected: set[str]) -> tuple[list[str], Rows]:
    candidates = []
    for reading in readings:
        with suppress(csv.Error):  # quotes make no sense under a wrong separator; the right one reports them later
            for position, (_, cells) in enumerate(itertools.islice(reading(), _HEADER_WITHIN_ROWS)):
                if names := {normal_name(cell) for cell in cells} - {""}:
                    candidates.append(((len(names & expected), len(names)), cells, reading, position))
    if not candidates:
        raise InputError(f"{path}: the file is empty.")
    _, header, reading, position = max(candidates, key=lambda candidate: candidate[0])
    return header, itertools.islice(reading(), position + 1, None)


def _fitted(cells: list[str], header: list[str], place: str) -> list[str]:
    if len(cells) == len(header):
        return cells
    is_note = len(cells) <= 1 or all(map(is_missing, cells))
    if not is_note and any(cell.strip() for cell in [*cells[len(header) :], *header[len(cells) :]]):
        raise InputError(
            f"{place}: the row has {len(cells)} cells and the header has {len(header)}. "
            "Is a separator missing, or is there one inside a value that has no quotes?"
        )
    return (cells + [""] * len(header))[: len(header)]
