"""Numbers as people type them: either decimal mark, thousands separators, and censored values such as `>1700`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_PLAIN_CHARACTERS = re.compile(r"[0-9.eE+-]*")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,344 and 1.344 may be a thousand times apart
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+")
_DECIMAL_COMMA = re.compile(r"[+-]?(\d*|\d{1,3}(\.\d{3})+),\d+([eE][+-]?\d+)?")
_GROUPED = {mark: re.compile(rf"[+-]?\d{{1,3}}(\{mark}\d{{3}})+(\{other}\d*)?") for mark, other in (",.", ".,")}
_ORNAMENT = re.compile("^[<>≤≥]=?\\s*|(?<=\\d)[ '\u2019\u00a0\u202f](?=\\d{3}\\b)")


class AmbiguousNumber(ValueError):
    """Its argument is the cell."""


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells use where it cannot be a thousands separator, if they agree."""
    marks = {found[1] for cell in cells if (found := _DECIMAL.fullmatch(cell)) and not _EITHER_MARK.fullmatch(cell)}
    return marks.pop() if len(marks) == 1 else None


def parse_numbers(cells: np.ndarray, mark_of_table: Callable[[], str | None]) -> np.ndarray:
    """NaN for what is not a number. A censored value counts as its bound."""
    if _PLAIN_CHARACTERS.fullmatch("".join(cells.tolist())) and mark_of_table() != ",":  # the usual column, all at once
        with suppress(ValueError):
            numbers = np.where(cells == "", "nan", cells).astype(float)
            return np.where(np.isfinite(numbers), numbers, np.nan)
    distinct = dict.fromkeys(cells)
    mark = None
    if any(_EITHER_MARK.fullmatch(_bare(cell)) for cell in distinct if 5 <= len(cell) <= 10):
        mark = decimal_mark(distinct) or mark_of_table()
    values = {cell: _number(cell, mark) for cell in distinct}
    return np.fromiter(map(values.__getitem__, cells), dtype=float, count=len(cells))


def _bare(cell: str) -> str:
    return _ORNAMENT.sub("", cell).replace("\u2212", "-")


def _number(cell: str, mark: str | None) -> float:
    text = cell if mark != "," and _PLAIN.fullmatch(cell) else _with_decimal_point(cell, mark)
    return value if text and math.isfinite(value := float(text)) else math.nan


def _with_decimal_point(cell: str, mark: str | None) -> str:
    text = _bare(cell)
    if _EITHER_MARK.fullmatch(text):
        if mark is None and "," in text:
            raise AmbiguousNumber(cell)
        return text.replace(".", "").replace(",", ".") if mark == "," else text.replace(",", "")
    if _PLAIN.fullmatch(text):
        return text
    if _DECIMAL_COMMA.fullmatch(text) or _GROUPED["."].fullmatch(text):
        return text.replace(".", "").replace(",", ".")
    return text.replace(",", "") if _GROUPED[","].fullmatch(text) else ""
