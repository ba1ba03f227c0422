"""Turning out-of-fold probabilities into a calibrated model, or several models into a stack."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from alzray.targets.contract import CALIBRATE, Head, with_offsets
from alzray.targets.predictions import is_predicted
from alzray.targets.weights import visit_weights

NO_CLASS = -1
_VOTES = ("soft_vote", "hard_vote")
_LEAST_SLOPE = 1e-3  # a calibrator may flatten a model, but never turn its ranking around
_STACK_RIDGE = 1.0


@dataclass
class ClassHead(Head):
    """It takes (members, visits, classes) probabilities, which are NaN where a member has none.

    `calibrate` and `logistic` are one logistic regression on the members' log-odds, with a weight per member that
    cannot be negative.
    """

    method: str
    prior: list[float]  # the classes' shares among the training subjects
    weights: list[float]
    bias: list[float]
    centres: list[list[float]]  # each member's mean log-odds
    averages_the_present: bool = False  # earlier models keep the joint weights for a visit that lacks a member
    breaks_ties_by_share: bool = False  # earlier hard votes give a tie to the higher mean, and so to the larger class

    @classmethod
    def fit(cls, method: str, members: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> ClassHead:
        has_member = is_predicted(members).any(axis=0)
        members = members[:, has_member]
        labels = labels[has_member]
        shares = visit_weights(subjects[has_member])
        counts = np.bincount(labels, shares, minlength=members.shape[2])
        prior = (counts + 0.5) / (counts + 0.5).sum()
        if method in _VOTES:
            equal_weights = [1 / len(members)] * len(members)
            return cls(method, prior.tolist(), equal_weights, bias=[], centres=[], breaks_ties_by_share=True)
        log_odds = _log_odds(members)
        subjects_per_member = shares @ is_predicted(log_odds)[..., None]
        centres = shares @ np.nan_to_num(log_odds) / np.maximum(subjects_per_member, 1e-12)
        centred = np.nan_to_num(log_odds - centres[:, None])
        lacks = ~is_predicted(members)
        weights, bias, offsets = _regress(centred, lacks, labels, shares, counts, is_alone=method == CALIBRATE)
        centres, bias = with_offsets(centres, weights, offsets), bias + offsets.sum(axis=0)
        return cls(method, prior.tolist(), weights.tolist(), bias.tolist(), centres.tolist(), averages_the_present=True)

    def apply(self, members: np.ndarray) -> np.ndarray:
        is_present = is_predicted(members)[..., None]
        has_member = is_present.any(axis=0)
        if self.method not in _VOTES:
            centred = np.nan_to_num(_log_odds(members) - np.array(self.centres)[:, None])
            probabilities = softmax(np.tensordot(self.weights, centred, 1) + self.bias)
            if self.averages_the_present:
                probabilities = self.mean_where_incomplete(probabilities, members)
            return np.where(has_member, probabilities, np.nan)
        voters = np.where(has_member, is_present.sum(axis=0), np.nan)
        mean = np.nansum(members, axis=0) / voters
        if self.method == "soft_vote":
            return mean
        if self.breaks_ties_by_share:
            mean = mean / self.prior / (mean / self.prior).sum(axis=1, keepdims=True)
        called = np.nan_to_num(members / self.prior).argmax(axis=2)
        votes = np.where(is_present, np.eye(members.shape[2])[called], 0)
        return (votes.sum(axis=0) + mean) / (voters + 1)  # the mean counts for less than a vote, so it only breaks ties

    def decide(self, values: np.ndarray, has_member: np.ndarray | None = None) -> np.ndarray:
        """The class whose probability most exceeds its share in training, so that a rare class is still called."""
        called = np.nan_to_num(values / self.thresholds).argmax(axis=1)
        return np.where(is_predicted(values), called, NO_CLASS)

    @property
    def thresholds(self) -> np.ndarray:
        if self.method == "hard_vote":  # each vote has been weighed against the shares already
            return np.full(len(self.prior), 1 / len(self.prior))
        return np.array(self.prior)

    def coefficients(self) -> list[float]:
        return [*self.weights, *self.bias]

    def tags(self) -> dict[str, Any]:
        return {"thresholds": self.thresholds.round(4).tolist()}


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _log_odds(members: np.ndarray) -> np.ndarray:
    # The inverse sinh keeps the order but tames the log-odds of models that answer exactly 0 or 1.
    logs = np.log(np.maximum(members, 1e-30))
    return 2 * np.arcsinh((logs - logs.mean(axis=-1, keepdims=True)) / 2)


def _regress(
    log_odds: np.ndarray, lacks: np.ndarray, labels: np.ndarray, shares: np.ndarray, counts: np.ndarray, is_alone: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A weight for each member, a bias for each class, and (members, classes) offsets."""
    from scipy.optimize import minimize

    members, _, classes = log_odds.shape
    # Platt's softened targets keep the slope finite when the classes separate.
    doubt = (1 / (counts + 2))[labels, None]
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))
    if is_alone:  # a lone model's log-odds can have any scale
        unit, ridge = max(float(log_odds.std()), 1e-6), 0.0
    else:  # a stack's members are calibrated, and are pulled towards equal weights
        unit, ridge = 1.0, _STACK_RIDGE

    def unpacked(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights, bias, offsets = np.split(parameters, [members, members + classes])
        return weights, bias, offsets.reshape(members, classes)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias, offsets = unpacked(parameters)
        fitted = softmax(np.tensordot(weights, log_odds, 1) / unit + bias + lacks.T @ offsets)
        residual = (fitted - targets) * shares[:, None]
        pull = weights - 1 / members
        loss = -shares @ (targets * np.log(fitted + 1e-300)).sum(axis=1)
        loss += ridge * (pull @ pull + (offsets**2).sum())
        by_weights = np.tensordot(log_odds, residual, 2) / unit + 2 * ridge * pull
        by_offsets = lacks @ residual + 2 * ridge * offsets
        return loss, np.r_[by_weights, residual.sum(axis=0), by_offsets.ravel()]

    free = classes + members * classes
    start = np.r_[np.full(members, 1 / members), np.zeros(free)]
    bounds = [(_LEAST_SLOPE, None)] * members + [(None, None)] * free
    weights, bias, offsets = unpacked(minimize(loss_and_gradient, start, jac=True, bounds=bounds).x)
    return weights / unit, bias, offsets
