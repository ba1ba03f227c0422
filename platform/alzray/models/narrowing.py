"""Fewer columns for wide inputs such as voxels, fitted on the training samples."""

from __future__ import annotations

from typing import Literal

import numpy as np

Narrowing = Literal["none", "rotate", "select"]
WIDE = 1000  # columns


def fit_narrowing(
    how: Narrowing, matrix: np.ndarray, labels: np.ndarray, keep: int | None = None
) -> dict[str, np.ndarray]:
    """`rotate` is for models that see only distances and inner products, and costs them nothing.

    `select` keeps the columns with the highest F statistic, for models that try every column at each step.
    `keep` selects that many in any case, for when a few features hold the signal and the rest would drown it.
    """
    samples, columns = matrix.shape
    if keep and keep < columns:
        return {"columns": _strongest(matrix, labels, keep)}
    if how == "rotate" and columns > max(WIDE, 2 * samples):
        values, vectors = np.linalg.eigh((matrix @ matrix.T).astype(np.float64))
        keep = values > 1e-6 * values[-1]
        return {"basis": matrix.T @ (vectors[:, keep] / np.sqrt(values[keep])).astype(np.float32)}
    return {"columns": _strongest(matrix, labels, WIDE)} if how == "select" and columns > WIDE else {}


def _strongest(matrix: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    centre = matrix.mean(axis=0)
    between = sum((labels == c).sum() * (matrix[labels == c].mean(axis=0) - centre) ** 2 for c in np.unique(labels))
    return np.sort(np.argsort(-between / np.maximum(matrix.var(axis=0), 1e-12), kind="stable")[:count])


def narrowed(matrix: np.ndarray, state: dict[str, np.ndarray]) -> np.ndarray:
    if "basis" in state:
        return (matrix @ state["basis"]).astype(np.float64)
    return matrix[:, state["columns"]] if "columns" in state else matrix
