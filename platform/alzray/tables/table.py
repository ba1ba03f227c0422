"""A table of text cells, and its columns as numbers, categories and files."""

from __future__ import annotations

import functools
import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from alzray.basics.errors import InputError, did_you_mean
from alzray.store.place import Place
from alzray.tables.numbers import BOTH_MARKS, AmbiguousNumber, decimal_mark_of_table, parse_numbers

if TYPE_CHECKING:
    import pandas as pd

_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "-", "--", ".", "?"}
_LONGEST_MISSING = 4
_BLANKS = " \t\r\n\u00a0\u200b\ufeff"
_MARK_SAMPLE_ROWS = 200


def normal_name(name: object) -> str:
    """Text as it is compared: without regard to letter case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).casefold()


def is_missing(cell: str) -> bool:
    return cell.strip(_BLANKS).lower() in _MISSING


def cleaned(cells: Iterable[str]) -> np.ndarray:
    stripped = [cell.strip(_BLANKS) for cell in cells]
    # The test of length only saves time: most cells are too long to be a mark for a missing value.
    kept = ["" if len(cell) <= _LONGEST_MISSING and cell.lower() in _MISSING else cell for cell in stripped]
    return np.array(kept, dtype=object)


def _compact(cells: np.ndarray) -> np.ndarray:
    """A number's text takes a fifth of the memory in NumPy's own strings, and most columns are never used as text."""
    return cells.astype(np.dtypes.StringDType()) if "".join(cells.tolist()).isascii() else cells


@dataclass(frozen=True)
class Table:
    """Every array has one entry per data row."""

    name: str
    header: list[str]
    columns: list[np.ndarray]  # stripped text, "" where a value is missing
    places: np.ndarray  # where each row stands in its file, for messages
    folders: np.ndarray  # what each row's paths are relative to
    footers: list[str] = field(default_factory=list)  # the places of notes and totals, which are not rows
    any_comma_counts: bool = False  # as a decimal mark, as it does between semicolons
    with_points: frozenset[str] = frozenset()  # the normal names of the columns that came as numbers, and not as text
    _numbers: dict[int, np.ndarray] = field(default_factory=dict, compare=False)

    @classmethod
    def of_columns(
        cls,
        name: str,
        header: Sequence[str],
        columns: Iterable[Iterable[str]],
        places: Sequence[str],
        folder: Path | Place,
    ) -> Table:
        names = [column.strip(_BLANKS) for column in header]
        return cls(
            name,
            names,
            [_compact(cleaned(cells)) for cells in columns],
            np.array(places, dtype=object),
            np.full(len(places), Place.of(folder)),
        )

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, name: str, folder: Path | Place) -> Table:
        values = frame.to_numpy(dtype=object).T
        columns = ([_as_text(value) for value in column] for column in values)
        places = [f"{name}, row {row}" for row in range(len(frame))]
        table = cls.of_columns(name, list(map(str, frame.columns)), columns, places, folder)
        numeric = [title for title, cells in zip(frame.columns, values, strict=True) if any(map(_is_fraction, cells))]
        return replace(table, with_points=frozenset(map(normal_name, numeric)))

    def __len__(self) -> int:
        return len(self.places)

    def take(self, rows: np.ndarray) -> Table:
        columns = [cells[rows] for cells in self.columns]
        return replace(self, columns=columns, places=self.places[rows], folders=self.folders[rows], _numbers={})

    def emptied(self, cells: Mapping[str, np.ndarray]) -> Table:
        """A copy in which, for each column of `cells`, the rows marked true are empty."""
        columns, numbers = list(self.columns), dict(self._numbers)
        for column, is_emptied in cells.items():
            if is_emptied.any():
                position = self._position(column)
                columns[position] = np.where(is_emptied, "", columns[position])
                numbers[position] = np.where(is_emptied, np.nan, self.numbers_where_possible(column))
        return replace(self, columns=columns, _numbers=numbers)

    def with_text(self, column: str, text: Iterable[str]) -> Table:
        """A copy in which `column` is replaced, or added."""
        kept = [
            (name, cells)
            for name, cells in zip(self.header, self.columns, strict=True)
            if normal_name(name) != normal_name(column)
        ]
        header, columns = [name for name, _ in kept], [cells for _, cells in kept]
        return replace(self, header=[*header, column], columns=[*columns, cleaned(text)], _numbers={})

    def with_numbers(self, added: Mapping[str, np.ndarray]) -> Table:
        """A copy with further columns. They are written without a decimal mark, so they suit a table with either."""
        if not added:
            return self
        columns = [
            cleaned(f"{number * 1e9:.0f}e-9" if math.isfinite(number) else "" for number in own)
            for own in added.values()
        ]
        return replace(
            self, header=[*self.header, *added], columns=[*self.columns, *columns], _numbers=dict(self._numbers)
        )

    def has(self, column: str) -> bool:
        return normal_name(column) in self._positions

    def lacking(self, columns: Iterable[str]) -> list[str]:
        """A message for each of `columns` that is absent or stands twice."""
        problems = []
        for column in dict.fromkeys(columns):
            count = len(self._positions.get(normal_name(column), []))
            if count == 0:
                problems.append(f"{self.name} has no column '{column}'. {did_you_mean(column, self.header)}")
            elif count > 1:
                problems.append(f"{self.name} has {count} columns named '{column}'. Rename all but one.")
        return problems

    def text(self, column: str) -> np.ndarray:
        position = self._position(column)
        self.columns[position] = self.columns[position].astype(object, copy=False)
        return self.columns[position]

    def numbers_where_possible(self, column: str) -> np.ndarray:
        """NaN for empty cells and for words."""
        position = self._position(column)
        if position not in self._numbers:
            try:
                self._numbers[position] = parse_numbers(self.columns[position], lambda: self._mark_in(column))
            except AmbiguousNumber as error:
                cell = error.args[0]
                raise InputError(
                    f"{self.places[list(self.text(column)).index(cell)]}: '{cell}' in column '{column}' could have a "
                    "decimal mark or a thousands separator. Write all numbers with a decimal point and no separator."
                ) from None
        return self._numbers[position]

    def words(self, column: str) -> np.ndarray:
        """True where a cell is filled, but not with a number."""
        return np.isnan(self.numbers_where_possible(column)) & self._filled(column)

    def numbers(self, column: str) -> np.ndarray:
        words = np.flatnonzero(self.words(column))
        if len(words):
            others = f" (and {len(words) - 1} more)" if len(words) > 1 else ""
            raise InputError(
                f"{self.places[words[0]]}: column '{column}' should hold numbers, but this cell has "
                f"'{self.text(column)[words[0]]}'{others}. Correct it or leave it empty. "
                "If it stands for a missing value, list it under `missing`. If the column does hold categories, "
                "list it under the input's `categorical`."
            )
        return self.numbers_where_possible(column)

    def is_numeric(self, column: str) -> bool:
        """Whether a good share of the filled cells is numbers, so that a word among them is a mistake."""
        return bool(self.words(column).sum() <= 0.7 * self._filled(column).sum())

    def categories(self, column: str) -> np.ndarray:
        """The column with each value in one spelling: `Male` as `male`, `0,50` as `0.5`."""
        text = self.text(column)
        numbers = dict(zip(text, self.numbers_where_possible(column), strict=True))
        spelling = {cell: _as_category(cell, number) for cell, number in numbers.items()}
        return np.fromiter((spelling[cell] for cell in text), dtype=object)

    def keys(self, column: str) -> np.ndarray:
        """As `categories`, but a long id keeps the digits that a floating-point number would lose."""
        cells = zip(self.text(column), self.categories(column), strict=True)
        return np.fromiter((as_long_id(cell) or category for cell, category in cells), dtype=object)

    def portable_text(self, column: str) -> np.ndarray:
        """The column in a form that keeps its meaning beside a table with another decimal mark."""
        text = self.text(column)
        if self._decimal_mark != ",":
            return text
        cells = zip(text, self.numbers_where_possible(column), strict=True)
        return cleaned(_with_decimal_point(cell, number) for cell, number in cells)

    def has_once(self, column: str) -> bool:
        """A column that stands twice is refused only if it is used."""
        return not self.lacking([column])

    def is_portable(self, column: str) -> bool:
        """Whether every point in its `portable_text` is sure to be a decimal point."""
        return self.has_once(column) and self._mark_in(column) != BOTH_MARKS

    def files(self, column: str) -> list[Place | None]:
        """The file or folder that each cell names, or None for an empty cell."""
        cells = zip(self.text(column), self.folders, strict=True)
        return [Place.of(cell.replace("\\", "/"), folder) if cell else None for cell, folder in cells]

    def _filled(self, column: str) -> np.ndarray:
        return np.asarray(self.columns[self._position(column)] != "")

    def _position(self, column: str) -> int:
        problems = self.lacking([column])
        if problems:
            raise InputError(*problems)
        return self._positions[normal_name(column)][0]

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, column in enumerate(self.header):
            positions.setdefault(normal_name(column), []).append(position)
        return positions

    def _mark_in(self, column: str) -> str | None:
        cells = self.columns[self._position(column)]
        if normal_name(column) in self.with_points and "," not in "".join(cells.tolist()):
            return "."
        return self._decimal_mark

    @functools.cached_property
    def _decimal_mark(self) -> str | None:
        return decimal_mark_of_table([cells[:_MARK_SAMPLE_ROWS] for cells in self.columns], self.any_comma_counts)


def as_long_id(cell: str) -> str:
    """Its digits if they are more than 15, and else ""."""
    digits = cell.lstrip("0")
    return digits if digits.isdigit() and len(digits) > 15 else ""


def _as_category(cell: str, number: float) -> str:
    # `<65` and `>65` are two categories, though as measurements both count as 65.
    if math.isnan(number) or cell[0] in "<>≤≥":
        return normal_name(cell)
    return f"{number:.15g}"


def _with_decimal_point(cell: str, number: float) -> str:
    has_mark = "," in cell or "." in cell
    return repr(float(number)) if has_mark and not math.isnan(number) else cell


def _is_fraction(value: object) -> bool:
    return isinstance(value, float) and value % 1 > 0


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # an id or a code, in a column that a gap has turned into floats
    return "" if value is None else str(value)
