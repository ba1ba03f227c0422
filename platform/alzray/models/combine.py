"""Turning out-of-fold probabilities into a calibrated model, or several models into a stack."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from alzray.targets.weights import visit_weights

Method = Literal["calibrate", "logistic", "soft_vote", "hard_vote"]
_LEAST_SLOPE = 1e-3  # a calibrator may flatten a model, but never turn its ranking around
_STACK_RIDGE = 1.0


@dataclass(frozen=True)
class Head:
    """The last step of a model. It takes (members, visits, classes) probabilities, NaN where a member has none.

    `calibrate` and `logistic` are one logistic regression on the members' log-odds, with a weight per member that
    cannot be negative. A member that lacks a visit adds nothing to it.
    """

    method: Method
    prior: list[float]  # the classes' shares among the training subjects
    weights: list[float]
    bias: list[float]
    centres: list[list[float]]

    @classmethod
    def fit(cls, method: Method, members: np.ndarray, labels: np.ndarray, subjects: np.ndarray | None = None) -> Head:
        """Without `subjects`, each visit is one."""
        known = np.isfinite(members[..., 0]).any(axis=0)
        members, labels = members[:, known], labels[known]
        shares = np.ones(len(labels)) if subjects is None else visit_weights(subjects[known])
        counts = np.bincount(labels, shares, minlength=members.shape[2])
        prior = (counts + 0.5) / (counts + 0.5).sum()
        if method in ("soft_vote", "hard_vote"):
            return cls(method, prior.tolist(), [1 / len(members)] * len(members), [], [])
        scores = _scores(members)
        present = shares @ np.isfinite(scores[..., :1])
        centres = shares @ np.nan_to_num(scores) / np.maximum(present, 1e-12)
        centred = np.nan_to_num(scores - centres[:, None])
        weights, bias = _regress(centred, labels, shares, counts, method == "calibrate")
        return cls(method, prior.tolist(), weights.tolist(), bias.tolist(), centres.tolist())

    def apply(self, members: np.ndarray) -> np.ndarray:
        present = np.isfinite(members[..., :1])
        count = np.where(present.any(axis=0), present.sum(axis=0), np.nan)
        if self.method in ("calibrate", "logistic"):
            centred = np.nan_to_num(_scores(members) - np.array(self.centres)[:, None])
            probabilities = softmax(np.tensordot(self.weights, centred, 1) + self.bias)
            return np.where(present.any(axis=0), probabilities, np.nan)
        mean = np.nansum(members, axis=0) / count
        if self.method == "soft_vote":
            return mean
        votes = np.eye(members.shape[2])[np.nan_to_num(members / self.prior).argmax(axis=2)] * present
        return (votes.sum(axis=0) + mean) / (count + 1)  # the mean counts for less than a vote, so it only breaks ties

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The class whose probability most exceeds its share in training, so that a rare class is still called."""
        return np.nan_to_num(probabilities / self.thresholds).argmax(axis=1)

    @property
    def thresholds(self) -> np.ndarray:
        return np.full(len(self.prior), 1 / len(self.prior)) if self.method == "hard_vote" else np.array(self.prior)


def cross_fitted(
    method: Method, members: np.ndarray, labels: np.ndarray, subjects: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Each inner fold's probabilities from a head that was fitted on the other folds."""
    result = np.full(members.shape[1:], np.nan)
    for fold in np.unique(folds):
        held = folds == fold
        result[held] = Head.fit(method, members[:, ~held], labels[~held], subjects[~held]).apply(members[:, held])
    return result


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _scores(members: np.ndarray) -> np.ndarray:
    # The inverse sinh keeps the order but tames the log-odds of models that answer exactly 0 or 1.
    logs = np.log(np.maximum(members, 1e-30))
    return 2 * np.arcsinh((logs - logs.mean(axis=-1, keepdims=True)) / 2)


def _regress(
    scores: np.ndarray, labels: np.ndarray, shares: np.ndarray, counts: np.ndarray, alone: bool
) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import minimize

    members, _, classes = scores.shape
    # Platt's softened targets keep the slope finite when the classes separate.
    doubt = (1 / (counts + 2))[labels, None]
    targets = np.where(np.eye(classes, dtype=bool)[labels], 1 - doubt, doubt / (classes - 1))
    # A lone model's scores can have any scale. A stack's members are calibrated, and are pulled towards equal weights.
    unit = max(float(scores.std()), 1e-6) if alone else 1.0
    ridge = 0.0 if alone else _STACK_RIDGE

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias = parameters[:members], parameters[members:]
        fitted = softmax(np.tensordot(weights, scores, 1) / unit + bias)
        residual, pull = (fitted - targets) * shares[:, None], weights - 1 / members
        value = -shares @ (targets * np.log(fitted + 1e-300)).sum(axis=1) + ridge * pull @ pull
        return value, np.r_[np.tensordot(scores, residual, 2) / unit + 2 * ridge * pull, residual.sum(axis=0)]

    bounds = [(_LEAST_SLOPE, None)] * members + [(None, None)] * classes
    found = minimize(loss, np.r_[np.full(members, 1 / members), np.zeros(classes)], jac=True, bounds=bounds).x
    return found[:members] / unit, found[members:]
