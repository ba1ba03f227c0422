"""Fewer columns for wide inputs such as voxels, fitted on the training samples."""

from __future__ import annotations

from typing import Literal

import numpy as np

Narrowing = Literal["none", "rotate", "select"]
WIDE = 1000  # columns
_LEAST_EIGENVALUE = 1e-6  # as a share of the largest; under this is rounding error
_LEAST_VARIANCE = 1e-12


def fit_narrowing(
    how: Narrowing, matrix: np.ndarray, contrasts: np.ndarray, keep: int | None = None
) -> dict[str, np.ndarray]:
    """Returns the state that `narrowed` needs. It is empty if the matrix stays as it is.

    `rotate` is for models that see only distances and inner products, and costs them nothing.
    `select` keeps the columns that follow the target's `contrasts` best, for models that try every column at each step.
    `keep` selects that many in any case, for when a few features hold the signal and the rest would drown it.
    """
    samples, columns = matrix.shape
    if keep and keep < columns:
        return {"columns": _strongest(matrix, contrasts, keep)}
    if how == "rotate" and columns > max(WIDE, 2 * samples):
        return {"basis": _basis_of_samples(matrix)}
    if how == "select" and columns > WIDE:
        return {"columns": _strongest(matrix, contrasts, WIDE)}
    return {}


def _basis_of_samples(matrix: np.ndarray) -> np.ndarray:
    """An orthonormal basis (columns, rank) of the space that the samples span."""
    inner_products = (matrix @ matrix.T).astype(np.float64)
    eigenvalues, eigenvectors = np.linalg.eigh(inner_products)
    is_kept = eigenvalues > _LEAST_EIGENVALUE * eigenvalues[-1]
    weights = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
    return matrix.T @ weights.astype(np.float32)


def total_variance(matrix: np.ndarray) -> float:
    """The number of standardised features, which a rotation does not change."""
    return max(float(matrix.var(axis=0).sum()), 1.0)


def _strongest(matrix: np.ndarray, contrasts: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` columns that correlate most with `contrasts`, in their original order."""
    products = (contrasts - contrasts.mean(axis=0)).astype(matrix.dtype).T @ matrix
    strength = np.square(products).sum(axis=0) / np.maximum(matrix.var(axis=0), _LEAST_VARIANCE)
    strongest_first = np.argsort(-strength, kind="stable")
    return np.sort(strongest_first[:count])


def narrowed(matrix: np.ndarray, state: dict[str, np.ndarray]) -> np.ndarray:
    if "basis" in state:
        return (matrix @ state["basis"]).astype(np.float64)
    if "columns" in state:
        return matrix[:, state["columns"]]
    return matrix


def widened(weights: np.ndarray, state: dict[str, np.ndarray], columns: int) -> np.ndarray:
    """The weights on all `columns` that give the same sums as `weights` on the narrowed ones."""
    if "basis" in state:
        return state["basis"] @ weights
    if "columns" in state:
        wide = np.zeros(columns)
        wide[state["columns"]] = weights
        return wide
    return weights
