"""A table's cell that a page shows as text, and a CSV file as numbers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alzray.display.words import interval


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None
    others: Mapping[str, float | None]  # each gets a column of its own

    def __str__(self) -> str:
        return self.text


def estimate_cell(estimate: Mapping[str, Any], signed: bool = False) -> Cell:
    return Cell(interval(estimate, signed), estimate["value"], {"low": estimate["low"], "high": estimate["high"]})


def share_cell(is_counted: np.ndarray) -> Cell:
    count = int(is_counted.sum())
    if not len(is_counted):
        return Cell("", None, {})
    return Cell(f"{count} ({count / len(is_counted):.0%})", count, {"share": count / len(is_counted)})


def mean_cell(values: np.ndarray) -> Cell:
    """Of the values that are there."""
    values = values[np.isfinite(values)]
    if not len(values):
        return Cell("", None, {})
    mean = float(values.mean())
    if len(values) == 1:
        return Cell(_rounded(mean, 3), mean, {})
    spread = float(values.std(ddof=1))
    return Cell(f"{_rounded(mean, 3)} ({_rounded(spread, 2)})", mean, {"SD": spread})


def as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Each column of cells becomes a column for each of their numbers."""
    columns: list[tuple[str, list[Any]]] = []
    for title, cells in table.items():
        columns.append((str(title), [cell.value if isinstance(cell, Cell) else cell for cell in cells]))
        others = [cell.others if isinstance(cell, Cell) else {} for cell in cells]
        for key in dict.fromkeys(key for own in others for key in own):
            columns.append((f"{title}, {key}", [own.get(key) for own in others]))
    rows = zip(*(cells for _, cells in columns), strict=True)
    return pd.DataFrame(list(rows), columns=[title for title, _ in columns], dtype=object)


def _rounded(value: float, digits: int) -> str:
    """1480 is not written as 1.48e+03."""
    return f"{value:.0f}" if 10**digits <= abs(value) + 0.5 < 1e9 else f"{value:.{digits}g}"
