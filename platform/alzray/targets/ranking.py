"""How well scores put cases above the others, under each row of (draws, visits) weights."""

from __future__ import annotations

import numpy as np

from alzray.targets.resampling import ratio


def binary_auc(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The chance that a case scores above another visit. A tie counts as half."""
    cases, others = np.flatnonzero(is_case), np.flatnonzero(~is_case)
    pairs = (weights @ is_case) * (weights @ ~is_case)
    return 0.5 + ratio(wins_less_losses(cases, others, scores, weights), pairs) / 2


def wins_less_losses(cases: np.ndarray, others: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of the pairs of a case and another visit, the weight of those that the case wins, less those that it loses.

    `cases` and `others` are positions.
    """
    others = others[np.argsort(scores[others], kind="stable")]
    below = running_totals(weights.take(others, axis=1))
    beaten = below.take(np.searchsorted(scores[others], scores[cases], side="left"), axis=1)
    not_above = below.take(np.searchsorted(scores[others], scores[cases], side="right"), axis=1)
    return np.vecdot(weights.take(cases, axis=1), beaten + not_above - below[:, -1:])


def running_totals(weights: np.ndarray) -> np.ndarray:
    """The weight before each position of the last axis, and then the whole."""
    return np.cumulative_sum(weights, axis=-1, include_initial=True)


def weights_by_score(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weight of the cases, and of the others, at each distinct score from the lowest up."""
    order = np.argsort(scores, kind="stable")
    tie_starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    is_case = is_case[order]
    weights = weights.take(order, axis=1)
    cases = np.add.reduceat(weights * is_case, tie_starts, axis=1)
    others = np.add.reduceat(weights * ~is_case, tie_starts, axis=1)
    return cases, others
