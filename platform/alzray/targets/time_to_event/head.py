"""Turning out-of-fold risks into a calibrated model, or several models into a stack."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alzray.targets.contract import CALIBRATE, Head, with_offsets
from alzray.targets.predictions import is_predicted
from alzray.targets.time_to_event.follow_up import censoring_weights, has_event_by

RISK_GROUPS = ("low", "medium", "high")
NO_GROUP = -1
_LEAST_RISK = 1e-12
_LEAST_SLOPE = 1e-3  # a calibrator may flatten a model, but never turn its ranking around
_STACK_RIDGE = 1.0
_VISITS_PER_GROUP, _MOST_GROUPS = 50, 20
_PRIOR_VISITS = 0.25  # of each outcome, so that a horizon without events has finite odds


@dataclass
class RiskHead(Head):
    """It takes (members, visits, horizons) risks, which are NaN where a member has none.

    `calibrate` and `logistic` are one logistic regression of the event by each horizon, weighted for censoring. It has
    a bias for each horizon, and a weight for each member that cannot be negative.
    """

    method: str
    weights: list[float]
    bias: list[float]
    centres: list[list[float]]  # each member's mean log-odds
    cuts: list[float]  # the risks at the last horizon that split the training visits into `RISK_GROUPS`

    @classmethod
    def fit(cls, method: str, members: np.ndarray, labels: np.ndarray, horizons: Sequence[float]) -> RiskHead:
        has_member = is_predicted(members).any(axis=0)
        members, labels = members[:, has_member], labels[has_member]
        if method == "mean":
            head = cls(method, [1 / len(members)] * len(members), bias=[], centres=[], cuts=[])
        else:
            log_odds = _log_odds(members)
            centres = np.nansum(log_odds, axis=1) / np.maximum(np.isfinite(log_odds).sum(axis=1), 1)
            centred = np.nan_to_num(log_odds - centres[:, None])
            lacks = ~is_predicted(members)
            weights, bias, offsets = _regress(centred, lacks, labels, horizons, is_alone=method == CALIBRATE)
            centres, bias = with_offsets(centres, weights, offsets[:, None]), bias + offsets.sum()
            head = cls(method, weights.tolist(), bias.tolist(), centres.tolist(), cuts=[])
        shares = np.arange(1, len(RISK_GROUPS)) / len(RISK_GROUPS)
        return replace(head, cuts=np.quantile(head.apply(members)[:, -1], shares).tolist())

    def apply(self, members: np.ndarray) -> np.ndarray:
        from scipy.special import expit

        count = is_predicted(members).sum(axis=0)[:, None]
        if self.method == "mean":
            risks = np.nansum(members, axis=0) / np.maximum(count, 1)
        else:
            centred = np.nan_to_num(_log_odds(members) - np.array(self.centres)[:, None])
            risks = self.mean_where_incomplete(expit(np.tensordot(self.weights, centred, 1) + self.bias), members)
        never_above_a_later_risk = np.minimum.accumulate(risks[:, ::-1], axis=1)[:, ::-1]
        return np.where(count > 0, never_above_a_later_risk, np.nan)

    def decide(self, values: np.ndarray, has_member: np.ndarray | None = None) -> np.ndarray:
        return np.where(is_predicted(values), np.searchsorted(self.cuts, values[:, -1]), NO_GROUP)

    def coefficients(self) -> list[float]:
        return [*self.weights, *self.bias]

    def tags(self) -> dict[str, Any]:
        return {"risk_group_cuts": np.round(self.cuts, 4).tolist()}


def _log_odds(risks: np.ndarray) -> np.ndarray:
    clipped = np.clip(risks, _LEAST_RISK, 1 - _LEAST_RISK)
    return np.log(clipped / (1 - clipped))


def _weights_among_like_risks(risks: np.ndarray, labels: np.ndarray, horizons: Sequence[float]) -> np.ndarray:
    """(visits, horizons). The frail drop out sooner, so only visits of a like risk may stand for the censored."""
    groups = int(np.clip(len(labels) // _VISITS_PER_GROUP, 1, _MOST_GROUPS))
    group_of = np.searchsorted(np.quantile(risks, np.arange(1, groups) / groups), risks)
    weights = np.zeros((len(labels), len(horizons)))
    for group in np.unique(group_of):
        own = labels[group_of == group]
        reached = np.minimum(horizons, own[:, 0].max())  # if nobody got to a horizon, the longest follow-up stands in
        weights[group_of == group] = np.column_stack(censoring_weights(own, reached.tolist(), np.ones(len(own))))
    return weights


def _regress(
    log_odds: np.ndarray, lacks: np.ndarray, labels: np.ndarray, horizons: Sequence[float], is_alone: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A weight for each member, a bias for each horizon, and an offset for each member."""
    from scipy.optimize import minimize
    from scipy.special import expit

    members = len(log_odds)
    has_event = np.column_stack([has_event_by(labels, horizon) for horizon in horizons])
    shares = _weights_among_like_risks(log_odds[..., -1].mean(axis=0), labels, horizons)
    # A lone model is pulled only gently towards its own slope, which keeps that finite if the outcomes separate.
    ridge = _STACK_RIDGE / 20 if is_alone else _STACK_RIDGE

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias, offsets = np.split(parameters, [members, -members])
        fitted = np.tensordot(weights, log_odds, 1) + bias + (offsets @ lacks)[:, None]
        pull = weights - 1 / members
        loss = (shares * (np.logaddexp(0, fitted) - has_event * fitted)).sum()
        loss += ridge * (pull @ pull + offsets @ offsets)
        loss += _PRIOR_VISITS * (2 * np.logaddexp(0, bias) - bias).sum()
        residual = shares * (expit(fitted) - has_event)
        by_weights = np.tensordot(log_odds, residual, 2) + 2 * ridge * pull
        by_bias = residual.sum(axis=0) + _PRIOR_VISITS * (2 * expit(bias) - 1)
        by_offsets = lacks @ residual.sum(axis=1) + 2 * ridge * offsets
        return loss, np.r_[by_weights, by_bias, by_offsets]

    free = len(horizons) + members
    start = np.r_[np.full(members, 1 / members), np.zeros(free)]
    bounds = [(_LEAST_SLOPE, None)] * members + [(None, None)] * free
    found = minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    weights, bias, offsets = np.split(found, [members, -members])
    return weights, bias, offsets
