"""How well scores put cases above the others, under each row of (draws, visits) weights."""

from __future__ import annotations

import numpy as np

from alzray.targets.resampling import ratio


def binary_auc(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a case scores above another visit. A tie counts as half."""
    cases, others = weights_by_score(is_case, scores, weights)
    wins = (cases * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
    return ratio(wins, cases.sum(axis=1) * others.sum(axis=1))


def weights_by_score(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the cases, and of the others, at each distinct score from the lowest up."""
    order = np.argsort(scores, kind="stable")
    tie_starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    is_case = is_case[order]
    weights = weights[:, order]
    cases = np.add.reduceat(weights * is_case, tie_starts, axis=1)
    others = np.add.reduceat(weights * ~is_case, tie_starts, axis=1)
    return cases, others
