"""What censored follow-up shows: who was at risk when, and what is known at a horizon.

Labels are (visits, 2): the time from the visit, and how the follow-up ended.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alzray.targets.ranking import running_totals

CENSORED, EVENT, COMPETING = 0, 1, 2
ENDINGS = ("censored", "event", "competing")  # in the order of those codes


@dataclass(frozen=True)
class RiskSets:
    """The distinct times of some visits. Its sums take (..., visits) weights and give (..., times)."""

    times: np.ndarray
    place: np.ndarray  # of each visit among `times`
    order: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray) -> RiskSets:
        distinct, place, counts = np.unique(times, return_inverse=True, return_counts=True)
        return cls(distinct, place, np.argsort(place, kind="stable"), counts.cumsum() - counts)

    def ending(self, weights: np.ndarray) -> np.ndarray:
        """The weight of the visits whose follow-up ends at each time."""
        return np.add.reduceat(weights[..., self.order], self.starts, axis=-1)

    def at_risk(self, weights: np.ndarray) -> np.ndarray:
        """The weight of those that are followed at least that long."""
        return np.maximum(self.ending(weights)[..., ::-1].cumsum(axis=-1)[..., ::-1], 1e-300)

    def read_at(self, curve: np.ndarray, times: np.ndarray) -> np.ndarray:
        """A step function that starts from 0, at other times."""
        return np.r_[0, curve][np.searchsorted(self.times, times, side="right")]


def has_event_by(labels: np.ndarray, horizon: float) -> np.ndarray:
    return (labels[..., 1] == EVENT) & (labels[..., 0] <= horizon)


def follow_up_stages(labels: np.ndarray, ends_first: np.ndarray) -> np.ndarray:
    """Numbers that rise with time. At one time, those marked `ends_first` get an even one and the rest the next."""
    return 2 * np.unique(labels[:, 0], return_inverse=True)[1] + ~ends_first


def censoring_weights(labels: np.ndarray, horizons: Sequence[float], weights: np.ndarray) -> list[np.ndarray]:
    """For each horizon, the (..., visits) `weights` with those of the censored handed on to the visits that remain.

    That is the inverse of the Kaplan-Meier chance of still being followed. They are all 0 if nobody's state at the
    horizon can stand for those who left.
    """
    times, status = labels.T
    is_censored = status == CENSORED
    stages = follow_up_stages(labels, ends_first=~is_censored)
    last_first = np.argsort(-stages, kind="stable")
    totals = running_totals(weights.take(last_first, axis=-1))
    censorings, examples = np.unique(stages[is_censored], return_index=True)
    censoring_times = times[is_censored][examples]
    could_be_censored = totals.take(np.searchsorted(-stages[last_first], -censorings, side="right"), axis=-1)
    staying = totals.take(np.searchsorted(-stages[last_first], -censorings, side="left"), axis=-1)
    shares = np.divide(staying, could_be_censored, out=np.ones_like(staying), where=could_be_censored > 0)
    followed_before = np.cumulative_prod(shares, axis=-1, include_initial=True)
    inverse = 1 / np.maximum(followed_before, 1e-12)
    found = []
    for horizon in horizons:
        is_known = ~is_censored | (times >= horizon)
        is_observable = followed_before[..., np.searchsorted(censoring_times, horizon)] > 1e-9
        if not is_known.all():  # a longest follow-up that ends in an event would otherwise stand for all who left
            is_observable &= weights @ (times >= horizon) > 0
        known = weights * inverse.take(np.searchsorted(censoring_times, np.minimum(times, horizon)), axis=-1)
        known *= is_known & is_observable[..., None]
        found.append(known)
    return found


def incidence(labels: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The Aalen-Johansen estimate of the share who have had the event by each of `times`."""
    sets = RiskSets.of(labels[:, 0])
    at_risk = sets.at_risk(np.ones(len(labels)))
    event_free = np.cumprod(1 - sets.ending(1.0 * (labels[:, 1] != CENSORED)) / at_risk)
    rises = np.r_[1, event_free[:-1]] * sets.ending(1.0 * (labels[:, 1] == EVENT)) / at_risk
    return sets.read_at(rises.cumsum(), times)


def step_ends(horizons: Sequence[float], steps: int) -> np.ndarray:
    """Cuts the time up to each horizon, from the one before, into `steps` equal parts."""
    pairs = zip([0, *horizons], horizons, strict=False)
    return np.concatenate([np.linspace(start, end, steps + 1)[1:] for start, end in pairs])
