"""The orders in which a picture's pixels become time."""

from __future__ import annotations

import numpy as np


def pixel_order(rows: int, columns: int, order: str) -> np.ndarray:
    """Lists the flat index of every pixel, in the order in which the path visits them."""
    if order == "raster":
        return np.arange(rows * columns)
    row, column = _hilbert_curve(max(rows, columns))
    inside = (row < rows) & (column < columns)
    return row[inside].astype(np.int64) * columns + column[inside]


def _hilbert_curve(least_side: int) -> tuple[np.ndarray, np.ndarray]:
    """Traces a square whose side is a power of two, from the top-left corner to the top-right, as rows and columns."""
    row = np.zeros(1, dtype=np.int32)
    column = np.zeros(1, dtype=np.int32)
    side = 1
    while side < least_side:
        # Four copies of the curve so far: top left, bottom left, bottom right, top right. The top two are mirrored.
        next_row = np.concatenate([column, row + side, row + side, side - 1 - column])
        next_column = np.concatenate([row, column, column + side, 2 * side - 1 - row])
        row, column = next_row, next_column
        side *= 2
    return row, column
