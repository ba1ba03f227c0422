"""Numbers as people type them: either decimal mark, thousands separators, and censored values such as `>1700`."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np

BOTH_MARKS = ".,"
_CLEAR_MAJORITY = 0.9  # a version such as 7.1 may stand among decimal commas
_FEWEST_COMMAS_PER_ROW = 0.2
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_PLAIN_CHARACTERS = re.compile(r"[0-9.eE+-]*")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,344 and 1.344 may be a thousand times apart
_HUNDREDS = re.compile(r"[+-]?\d{3}")
_PAIR = re.compile(r"[1-9],[1-9]")
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+")
_DECIMAL_COMMA = re.compile(r"[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?")
_GROUPED_BY_COMMAS = re.compile(r"[+-]?\d{1,3}(,\d{3})+(\.\d*)?")
_GROUPED_BY_POINTS = re.compile(r"[+-]?\d{1,3}(\.\d{3})+(,\d*)?")
# A leading sign of censoring, or a space or apostrophe between thousands.
_ORNAMENT = re.compile("^[<>≤≥]=?\\s*|(?<=\\d)[ '\u2019\u00a0\u202f](?=\\d{3}\\b)")


class AmbiguousNumber(ValueError):
    """A cell such as `1,344` could have a decimal comma or a thousands separator. The argument is the cell."""


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the cells in which it cannot be a thousands separator, or `BOTH_MARKS`, or None."""
    marks: Counter[str] = Counter()
    for cell in cells:
        decimal = _DECIMAL.fullmatch(cell)
        if decimal and not _EITHER_MARK.fullmatch(cell):
            marks[decimal[1]] += 1
    if not marks:
        return None
    usual, count = marks.most_common(1)[0]
    return usual if count > _CLEAR_MAJORITY * marks.total() else BOTH_MARKS


def decimal_mark_of_table(columns: Sequence[np.ndarray], any_comma_counts: bool) -> str | None:
    """Stray commas, and pairs such as APOE's `3,4`, do not show that other columns' points lie between thousands."""
    mark = decimal_mark({cell for cells in columns for cell in cells})
    if mark != "," or any_comma_counts:
        return mark
    with_commas = [cell for cells in columns for cell in cells if "," in cell and _DECIMAL.fullmatch(cell)]
    are_stray = len(with_commas) < _FEWEST_COMMAS_PER_ROW * len(columns[0])
    return BOTH_MARKS if are_stray or all(map(_PAIR.fullmatch, with_commas)) else mark


def parse_numbers(cells: np.ndarray, mark_of_table: Callable[[], str | None]) -> np.ndarray:
    """Reads a column. A cell that is not a number becomes NaN, and a censored value counts as its bound."""
    looks_plain = _PLAIN_CHARACTERS.fullmatch("".join(cells.tolist()))
    if looks_plain and mark_of_table() in (".", None):  # the usual column, which numpy converts all at once
        with suppress(ValueError):
            numbers = np.where(cells == "", "nan", cells).astype(float)
            return np.where(np.isfinite(numbers), numbers, np.nan)
    distinct = dict.fromkeys(cells)
    mark = None
    if _has_either_mark(distinct):
        mark = decimal_mark(distinct) or _mark_beside_thousands(distinct) or mark_of_table()
    if mark == BOTH_MARKS and not any(map(_HUNDREDS.fullmatch, distinct)):
        mark = None  # only beside a cell such as 796 would a misread 1.254 be out of scale
    values = {cell: _number(cell, mark) for cell in distinct}
    return np.fromiter(map(values.__getitem__, cells), dtype=float, count=len(cells))


def _mark_beside_thousands(cells: Iterable[str]) -> str | None:
    """A cell such as 1.082.653 shows what the points of its own column mean. In another, it may be an id."""
    for cell in cells:
        if not _EITHER_MARK.fullmatch(cell) and not cell.lstrip("+-").startswith("0"):
            if _GROUPED_BY_POINTS.fullmatch(cell):
                return ","
            if _GROUPED_BY_COMMAS.fullmatch(cell):
                return "."
    return None


def could_have_either_mark(cell: str) -> bool:
    return bool(_EITHER_MARK.fullmatch(_bare(cell)))


def _has_either_mark(cells: Iterable[str]) -> bool:
    shortest, longest = len("1,344"), len(">=-123,456")  # the lengths spare most cells the search
    return any(could_have_either_mark(cell) for cell in cells if shortest <= len(cell) <= longest)


def _bare(cell: str) -> str:
    """The cell without ornaments, and with a typographic minus sign as a hyphen."""
    return _ORNAMENT.sub("", cell).replace("\u2212", "-")


def _number(cell: str, mark: str | None) -> float:
    is_plain = mark in (".", None) and _PLAIN.fullmatch(cell)
    text = cell if is_plain else _with_decimal_point(cell, mark)
    if not text:
        return math.nan
    value = float(text)
    return value if math.isfinite(value) else math.nan


def _with_decimal_point(cell: str, mark: str | None) -> str:
    """The cell as `float` can read it, or "" if it is not a number."""
    text = _bare(cell)
    if _EITHER_MARK.fullmatch(text):
        if mark == BOTH_MARKS or (mark is None and "," in text):
            raise AmbiguousNumber(cell)
        if mark == ",":
            return text.replace(".", "").replace(",", ".")
        return text.replace(",", "")
    if _PLAIN.fullmatch(text):
        return text
    if _DECIMAL_COMMA.fullmatch(text) or _GROUPED_BY_POINTS.fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    if _GROUPED_BY_COMMAS.fullmatch(text):
        return text.replace(",", "")
    return ""
