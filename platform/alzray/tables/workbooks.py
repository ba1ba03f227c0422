"""The cells of a workbook's sheets, as a person sees them in a spreadsheet."""

from __future__ import annotations

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError

Rows = Iterator[tuple[int, list[str]]]  # line number and cells

# When it streams a sheet, openpyxl shows neither of these, so they are looked for in the sheet's XML.
_MERGED_IN_ONE_COLUMN = re.compile(rb'<mergeCell ref="([A-Z]{1,3})(\d{1,7}):\1(\d{1,7})"')
# A formula whose result is an empty text has t="str".
_UNCALCULATED = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"(?![^<>]*t="str")[^<>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
NO_RESULT = "#formula without a result"


def sheets(path: Path, with_floats: set[tuple[str, int]], most_bytes: int) -> dict[str, Callable[[], Rows]]:
    """As rows are read, `with_floats` gets the sheet and position of each column that holds a fraction as a number."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise InputError(f"{path}: the workbook unpacks to over {most_bytes / 1e9:g} GB.")
        workbook = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise InputError(f"{path}: not a readable .xlsx workbook ({error}).") from None
    visible = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    return {sheet.title: partial(_rows, sheet, with_floats) for sheet in visible}


def _rows(sheet: Any, with_floats: set[tuple[str, int]]) -> Rows:
    merged, uncalculated = _unseen_by_openpyxl(sheet)
    sheet.reset_dimensions()  # some writers state a wrong size
    width = 0
    spanning: dict[int, tuple[str, int]] = {}  # by a column, the text of a merged cell and its last line
    for line, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        width = max(width, len(values))
        with_floats.update((sheet.title, at) for at, value in enumerate(values) if isinstance(value, float))
        cells = ["" if value is None else str(value) for value in values] + [""] * (width - len(values))
        if any(cells):  # a row with nothing of its own stays blank
            for column in uncalculated.get(line, ()):
                cells[column] = NO_RESULT
            for column, (text, last_line) in spanning.items():
                if line <= last_line:
                    cells[column] = text
        spanning |= {column: (cells[column], last_line) for column, last_line in merged.get(line, ()) if column < width}
        yield line, cells


def _unseen_by_openpyxl(sheet: Any) -> tuple[dict[int, list[tuple[int, int]]], dict[int, list[int]]]:
    """By line: the column and last line of each cell that is merged downwards, and the formulas without a result."""
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:
        xml = source.read()
    merged, uncalculated = defaultdict(list), defaultdict(list)
    for letters, first_line, last_line in _MERGED_IN_ONE_COLUMN.findall(xml):
        merged[int(first_line)].append((column_index_from_string(letters.decode()) - 1, int(last_line)))
    for letters, line in _UNCALCULATED.findall(xml):
        uncalculated[int(line)].append(column_index_from_string(letters.decode()) - 1)
    return merged, uncalculated
