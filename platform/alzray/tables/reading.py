"""Reading tables as people save them."""

from __future__ import annotations

import csv
import io
import itertools
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError, some
from alzray.basics.text import as_text, read_text, require_within
from alzray.store.place import Place
from alzray.tables.footers import count_footers
from alzray.tables.packed import PARQUET, STATISTICS_READERS, UNPACKERS, parquet_frame, statistics_frame, unpacked
from alzray.tables.table import Table, is_missing, normal_name

MAX_TABLE_BYTES = 500_000_000
_HEADER_WITHIN_ROWS = 30

Rows = Iterator[tuple[int, list[str]]]  # line number and cells


def read_table(source: Path | Place, expected: Iterable[str], keep_blanks_without: str | None = None) -> Table:
    """Reads a table. Its separator, sheet and header row are those that show the most `expected` column names.

    Blank rows and repeats of the header are passed over. `keep_blanks_without` names a column of ids: in a table
    that lacks it, only its position says whose a row is, so all rows are kept.
    """
    place = Place.of(source)
    path = place.fetch()
    require_within(path, MAX_TABLE_BYTES)
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        return Table.of_frame(parquet_frame(path), str(place), place.parent)
    if suffix in STATISTICS_READERS:
        return Table.of_frame(statistics_frame(path), str(place), place.parent)
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{place}: this format is not read. Save the table as .xlsx or .csv.")
    names = {normal_name(name) for name in expected}
    readings = _sheets(path, names) if suffix in (".xlsx", ".xlsm") else _separated(path)
    header, rows = _find_header(path, readings, names)
    keep_blanks = False
    if keep_blanks_without is not None:
        column_names = set(map(normal_name, header)) - {""}
        keep_blanks = normal_name(keep_blanks_without) not in column_names
    lines, body = _data_rows(place, header, rows, keep_blanks)
    places = [f"{place}, line {line}" for line in lines]
    end = len(body) - count_footers(body, len(header))
    if end == 0:
        raise InputError(f"{place}: the table has a header and no rows.")
    body = [_fitted(body[row], header, places[row]) for row in range(end)]
    table = Table.of_columns(str(place), header, zip(*body, strict=True), places[:end], place.parent)
    return replace(table, footers=places[end:])


def _data_rows(place: Place, header: list[str], rows: Rows, keep_blanks: bool) -> tuple[list[int], list[list[str]]]:
    """The line number and the cells of each row."""
    lines, body = [], []
    try:
        for line, cells in rows:
            is_data = any(cell.strip() for cell in cells) and cells != header
            if is_data or keep_blanks:
                lines.append(line)
                body.append(cells)
    except csv.Error as error:
        raise InputError(f"{place}: {error} after line {lines[-1] if lines else 1}. Is a quote left open?") from None
    return lines, body


def _separated(path: Path) -> list[Callable[[], Rows]]:
    if path.suffix.lower() in UNPACKERS:
        text = as_text(unpacked(path, MAX_TABLE_BYTES), path)
    else:
        text = read_text(path, MAX_TABLE_BYTES)
    stream = io.StringIO(text, newline="")

    def rows(separator: str) -> Rows:
        stream.seek(0)
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
        for cells in reader:
            yield reader.line_num, cells

    return [partial(rows, separator) for separator in ",;\t|"]


def _sheets(path: Path, expected: set[str]) -> list[Callable[[], Rows]]:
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

    readings = {sheet.title: partial(rows, sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}
    matches = {title: _most_expected(reading(), expected) for title, reading in readings.items()}
    most = max(matches.values(), default=0)
    best = [title for title, count in matches.items() if count == most]
    if len(best) > 1 and most > 1:
        raise InputError(f"{path}: the sheets {some(best)} all have these columns. Join them, or hide all but one.")
    return list(readings.values())


def _most_expected(rows: Rows, expected: set[str]) -> int:
    """The most of these names that any one of the first rows has."""
    first_rows = itertools.islice(rows, _HEADER_WITHIN_ROWS)
    return max((len(expected.intersection(map(normal_name, cells))) for _, cells in first_rows), default=0)


def _find_header(path: Path, readings: Sequence[Callable[[], Rows]], expected: set[str]) -> tuple[list[str], Rows]:
    candidates = []
    for reading in readings:
        with suppress(csv.Error):  # quotes make no sense under a wrong separator; the right one reports them later
            for position, (_, cells) in enumerate(itertools.islice(reading(), _HEADER_WITHIN_ROWS)):
                names = {normal_name(cell) for cell in cells} - {""}
                if names:
                    likeness = (len(names & expected), len(names))
                    candidates.append((likeness, cells, reading, position))
    if not candidates:
        raise InputError(f"{path}: the file is empty.")
    _, header, reading, position = max(candidates, key=lambda candidate: candidate[0])
    return header, itertools.islice(reading(), position + 1, None)


def _fitted(cells: list[str], header: list[str], place: str) -> list[str]:
    if len(cells) == len(header):
        return cells
    is_note = len(cells) <= 1 or all(map(is_missing, cells))
    unmatched = [*cells[len(header) :], *header[len(cells) :]]
    if not is_note and any(cell.strip() for cell in unmatched):
        raise InputError(
            f"{place}: the row has {len(cells)} cells and the header has {len(header)}. "
            "Is a separator missing, or is there one inside a value that has no quotes?"
        )
    return (cells + [""] * len(header))[: len(header)]
