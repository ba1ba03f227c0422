"""Reading tables as people save them."""

from __future__ import annotations

import csv
import io
import itertools
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from alzray.basics.errors import InputError, some
from alzray.basics.text import as_text, read_text, require_within
from alzray.store.place import Place
from alzray.tables.footers import count_footers
from alzray.tables.packed import (
    OTHER_WORKBOOKS,
    PARQUET,
    STATISTICS_READERS,
    UNPACKERS,
    WORKBOOKS,
    parquet_frame,
    statistics_frame,
    unpacked,
)
from alzray.tables.table import Table, is_missing, normal_name

MAX_TABLE_BYTES = 500_000_000
_HEADER_WITHIN_ROWS = 30

Rows = Iterator[tuple[int, list[str]]]  # line number and cells
Readings = dict[str, Callable[[], Rows]]  # by sheet or by separator


class _Header(NamedTuple):
    """A row that may be the header."""

    expected_names: int
    names: int
    cells: list[str]
    way: str  # its key among the readings
    position: int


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
    if suffix in OTHER_WORKBOOKS:
        raise InputError(f"{place}: this format is not read. Save the table as .xlsx or .csv.")
    names = {normal_name(name) for name in expected}
    with_floats: set[tuple[str, int]] = set()
    readings = _sheets(path, with_floats) if suffix in WORKBOOKS else _separated(path)
    found = _find_header(path, readings, names)
    header, rows = found.cells, itertools.islice(readings[found.way](), found.position + 1, None)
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
    with_points = frozenset(normal_name(name) for at, name in enumerate(header) if (found.way, at) in with_floats)
    return replace(table, footers=places[end:], any_comma_counts=found.way == ";", with_points=with_points)


def cells_of_csv(text: str, name: str) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of a CSV table that a program sent, with the same rule for a row's length."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a cell may hold a whole uploaded file
    try:
        header, *rows = list(csv.reader(io.StringIO(text.lstrip("\ufeff\r\n"), newline=""), strict=True)) or [[]]
    except csv.Error as error:
        raise InputError(f"{name}: {error}. Is a quote left open?") from None
    repeated = [column for column, count in Counter(header).items() if column and count > 1]
    if repeated:
        raise InputError(f"{name}: the header repeats {some(repeated)}.")
    if len(header) > 1:  # with one column, an empty line is a row whose cell is empty
        rows = [cells for cells in rows if len(cells) > 1 or "".join(cells).strip()]
    return header, [_fitted(cells, header, f"{name}, row {row}") for row, cells in enumerate(rows)]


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


def _separated(path: Path) -> Readings:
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

    return {separator: partial(rows, separator) for separator in ",;\t|"}


def _sheets(path: Path, with_floats: set[tuple[str, int]]) -> Readings:
    """As rows are read, `with_floats` gets the sheet and position of each column that holds a fraction as a number."""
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
            with_floats.update((sheet.title, at) for at, value in enumerate(values) if isinstance(value, float))
            yield line, ["" if value is None else str(value) for value in values] + [""] * (width - len(values))

    return {sheet.title: partial(rows, sheet) for sheet in workbook.worksheets if sheet.sheet_state == "visible"}


def _find_header(path: Path, readings: Readings, expected: set[str]) -> _Header:
    candidates = []
    for way, reading in readings.items():
        with suppress(csv.Error):  # quotes make no sense under a wrong separator; the right one reports them later
            for position, (_, cells) in enumerate(itertools.islice(reading(), _HEADER_WITHIN_ROWS)):
                names = {normal_name(cell) for cell in cells} - {""}
                if names:
                    candidates.append(_Header(len(names & expected), len(names), cells, way, position))
    if not candidates:
        raise InputError(f"{path}: the file is empty.")
    best = max(candidates, key=lambda header: (header.expected_names, header.names))
    as_good = list(dict.fromkeys(header.way for header in candidates if header.expected_names == best.expected_names))
    if path.suffix.lower() in WORKBOOKS and len(as_good) > 1 and best.expected_names > 1:
        raise InputError(f"{path}: the sheets {some(as_good)} all have these columns. Join them, or hide all but one.")
    return best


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
