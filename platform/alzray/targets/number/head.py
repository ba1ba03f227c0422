"""Turning out-of-fold predictions of a number into a calibrated model or a stack, with prediction intervals."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from alzray.targets.contract import CALIBRATE, Head, with_offsets
from alzray.targets.predictions import is_predicted

COVERAGE = 0.95
_FEWEST_FOR_A_MARGIN = 19  # subjects
_LEAST_SLOPE = 1e-3  # a calibrator may flatten a model, but never turn its ranking around
_STACK_RIDGE = 1.0  # in subjects


@dataclass
class NumberHead(Head):
    """A linear regression on the members, with weights that cannot be negative. `mean` is their plain mean."""

    method: str
    weights: list[float]
    centres: list[float]  # each member's mean
    mean: float  # of the labels
    bounds: list[float | None]  # of the scale, if it has any
    margin: float = 0.0  # half the width of a prediction interval
    trend: tuple[float, float] = (0.0, 1.0)  # the intercept and slope by which a label gives its usual prediction
    member_margins: list[float] = field(default_factory=list)  # each one's own, for a visit that lacks another
    member_trends: list[tuple[float, float]] = field(default_factory=list)

    @classmethod
    def fit(
        cls, method: str, members: np.ndarray, labels: np.ndarray, shares: np.ndarray, bounds: list[float | None]
    ) -> NumberHead:
        has_member = is_predicted(members).any(axis=0)
        members, labels, shares = members[:, has_member], labels[has_member], shares[has_member]
        mean = float(np.average(labels, weights=shares))
        centres = np.nan_to_num(members[..., 0]) @ shares / np.maximum(is_predicted(members) @ shares, 1e-12)
        if method == "mean":
            weights = np.full(len(members), 1 / len(members))
        else:
            centred = np.nan_to_num(members[..., 0].T - centres)
            has = is_predicted(members).T
            share_with = np.average(has, axis=0, weights=shares)
            weights, offsets = _regress(centred, share_with - has, labels - mean, shares, is_alone=method == CALIBRATE)
            centres = with_offsets(centres[:, None], weights, offsets[:, None])[:, 0]
            mean += float(offsets @ share_with)
        head = cls(method, weights.tolist(), centres.tolist(), mean, bounds)
        fitted = head.apply(members)[:, 0]
        is_complete = is_predicted(members).all(axis=0)
        counted = is_complete if shares[is_complete].sum() >= _FEWEST_FOR_A_MARGIN else slice(None)
        margin = _margin(np.abs(fitted - labels)[counted], shares[counted])
        trend = _trend(labels[counted], fitted[counted], shares[counted])
        margins, trends = [], []
        for own, rows in zip(members[..., 0], is_predicted(members), strict=True):
            margins.append(_margin(np.abs(own - labels)[rows], shares[rows]) if rows.any() else margin)
            trends.append(_trend(labels[rows], own[rows], shares[rows]) if rows.any() else trend)
        return replace(head, margin=margin, trend=trend, member_margins=margins, member_trends=trends)

    def apply(self, members: np.ndarray) -> np.ndarray:
        count = is_predicted(members).sum(axis=0)
        if self.method == "mean":
            combined = np.nansum(members[..., 0], axis=0) / np.maximum(count, 1)
        else:
            combined = np.nan_to_num(members[..., 0].T - self.centres) @ self.weights + self.mean
            combined = self.mean_where_incomplete(combined[:, None], members)[:, 0]
        return np.where(count > 0, self._within_bounds(combined), np.nan)[:, None]

    def decide(self, values: np.ndarray, has_member: np.ndarray | None = None) -> np.ndarray:
        """For each visit, the ends of its interval and then the `trend`."""
        found = np.tile([self.margin, *self.trend], (len(values), 1))
        if has_member is not None and self.member_trends:  # a model of an earlier format has none
            of_the_present = self.shares(has_member).T @ np.c_[self.member_margins, self.member_trends]
            found = np.where(has_member.all(axis=0)[:, None], found, of_the_present)
        margins, trends = found[:, 0], found[:, 1:]
        return np.c_[self._within_bounds(values + np.c_[-margins, margins]), trends]

    def _within_bounds(self, values: np.ndarray) -> np.ndarray:
        lowest, highest = self.bounds
        return np.clip(values, lowest, highest)

    def coefficients(self) -> list[float]:
        return [*self.weights, self.mean, self.margin]

    def tags(self) -> dict[str, Any]:
        return {"interval_margin": round(self.margin, 4)}


def _regress(
    centred: np.ndarray, lacks: np.ndarray, labels: np.ndarray, shares: np.ndarray, is_alone: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A weight and an offset for each member. A stack's are calibrated, so its weights are pulled towards equality."""
    from scipy.linalg import block_diag
    from scipy.optimize import nnls

    count = centred.shape[1]
    roots = np.sqrt(shares)
    ridge = 0.0 if is_alone else _STACK_RIDGE * np.average(labels**2, weights=shares)
    pull = np.sqrt(ridge) * np.eye(count)
    design = np.c_[centred, lacks, -lacks] * roots[:, None]  # an offset may have either sign
    pulls = block_diag(pull, np.sqrt(_STACK_RIDGE) * np.eye(2 * count))
    found, _ = nnls(np.vstack([design, pulls]), np.r_[labels * roots, pull.mean(axis=1), np.zeros(2 * count)])
    weights, up, down = found.reshape(3, count)
    return np.maximum(weights, _LEAST_SLOPE), up - down


def _margin(errors: np.ndarray, shares: np.ndarray) -> float:
    """The conformal quantile, which lies a little above `COVERAGE` since the next subject is one more."""
    subjects = shares.sum()
    level = min(1.0, math.ceil(COVERAGE * (subjects + 1)) / subjects)
    return float(np.quantile(errors, level, weights=shares, method="inverted_cdf"))


def _trend(labels: np.ndarray, fitted: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    roots = np.sqrt(shares)
    intercept, slope = np.linalg.lstsq(np.c_[roots, roots * labels], roots * fitted)[0].tolist()
    return intercept, slope
