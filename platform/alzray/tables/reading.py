"""Reading tables as people save them."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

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
from alzray.tables.workbooks import NO_RESULT, Rows, sheets

MAX_TABLE_BYTES = 500_000_000
_HEADER_WITHIN_ROWS = 30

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
    readings = sheets(path, with_floats, 4 * MAX_TABLE_BYTES) if suffix in WORKBOOKS else _separated(path)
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
    if suffix in WORKBOOKS:
        _require_results(body, [at for at, name in enumerate(header) if normal_name(name) in names], places)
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


def _require_results(body: list[list[str]], columns: list[int], places: list[str]) -> None:
    for cells, place in zip(body, places, strict=False):
        if any(cells[column] == NO_RESULT for column in columns):
            raise InputError(f"{place}: a formula was never calculated. Open the workbook in Excel, and save it.")


def _separated(path: Path) -> Readings:
    if path.suffix.lower() in UNPACKERS:
        text = as_text(unpacked(path, MAX_TABLE_BYTES), path)
    else:
        text = read_text(path, MAX_TABLE_BYTES)
    stream = io.StringIO(text, newline="")

    def rows(separator: str) -> Rows:
        stream.seek(0)
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
        line = 0
        for cells in reader:
            if reader.line_num > line + 1 and _has_ditto_marks(cells, separator):
                raise csv.Error("two lone quotes have joined rows into one cell")
            line = reader.line_num
            yield line, cells

    return {separator: partial(rows, separator) for separator in ",;\t|"}


def _has_ditto_marks(cells: list[str], separator: str) -> bool:
    """Whether a cell is all that lay between two lone quotes in its column."""
    for column, cell in enumerate(cells):
        lines = re.split(r"\r\n?|\n", cell)
        if len(lines) > 1 and separator in cell:
            rows = [line.split(separator) for line in lines]
            widths = [len(cells) - column, *[len(cells)] * (len(rows) - 2), column + 1]
            if list(map(len, rows)) == widths and rows[0][0] == rows[-1][-1] == "":
                return True
    return False


def _find_header(path: Path, readings: Readings, expected: set[str]) -> _Header:
    candidates = []
    why_none = "the file is empty."
    for way, reading in readings.items():
        try:
            for position, (_, cells) in enumerate(itertools.islice(reading(), _HEADER_WITHIN_ROWS)):
                names = {normal_name(cell) for cell in cells} - {""}
                if names:
                    candidates.append(_Header(len(names & expected), len(names), cells, way, position))
        except csv.Error:  # quotes make no sense under a wrong separator; the right one reports them later
            why_none = "the quotes in its first line cannot be read. Is one left open, or followed by a space?"
    if not candidates:
        raise InputError(f"{path}: {why_none}")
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
