"""The orders in which a picture's pixels become time."""

from __future__ import annotations

import numpy as np


def pixel_order(rows: int, columns: int, order: str) -> np.ndarray:
    """Flat pixel indices along the path. The Hilbert curve runs from the top-left corner to the top-right."""
    if order == "raster":
        return np.arange(rows * columns)
    row, column, side = np.zeros(1, dtype=np.int32), np.zeros(1, dtype=np.int32), 1
    while side < max(rows, columns):
        row, column = (
            np.concatenate([column, row + side, row + side, side - 1 - column]),
            np.concatenate([row, column, column + side, 2 * side - 1 - row]),
        )
        side *= 2
    inside = (row < rows) & (column < columns)
    return row[inside].astype(np.int64) * columns + column[inside]
