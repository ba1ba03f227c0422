"""Resampling subjects for 95% intervals. docs/statistics.md gives the method and its measured coverage."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from alzray.targets.predictions import Predictions

DRAWS = 1000
_SEED = 0
_ROUNDING = 1e-12

Estimate = dict[str, Any]  # value, low and high


def undefined() -> Estimate:
    """For a metric that no fold can show, as when each lacks a class."""
    return {"value": None, "low": None, "high": None}


def resampled(predictions: Predictions) -> Iterator[tuple[Predictions, np.ndarray]]:
    """Each part that is `scored_apart`, with its (1 + DRAWS, visits) weights.

    The first row has the target's own weights. In the others, subjects are drawn again within their fold
    and stratum.
    """
    by_fold: Iterable[np.ndarray] = _weights_by_fold(predictions)
    if predictions.target.pools_folds:
        by_fold = [np.hstack(list(by_fold))]
    return zip(predictions.scored_apart(), by_fold, strict=True)


def _weights_by_fold(predictions: Predictions) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(_SEED)
    for fold in predictions.by_fold():
        subject_of, subjects = pd.factorize(fold.subjects, sort=True)
        strata = np.zeros(len(subjects), dtype=int)
        if predictions.target.resamples_in_strata:
            np.maximum.at(strata, subject_of, fold.strata)
        weights = np.ones((DRAWS + 1, len(subjects)))
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            size = len(members)
            if size > 1:
                # Drawing one fewer than there are keeps small strata from looking too certain (Rao and Wu, 1988).
                times_drawn = generator.multinomial(size - 1, np.full(size, 1 / size), DRAWS)
                weights[1:, members] = times_drawn * size / (size - 1)
        yield weights[:, subject_of] * fold.weights


def widening(predictions: Predictions) -> float:
    """The factor on a variance for folds that share training subjects (Nadeau and Bengio, 2003).

    It grows with the repeats, since those are resampled apart although they test the same people.
    """
    folds = len(np.unique(predictions.folds))
    folds_per_repeat = folds / predictions.repeats
    if folds_per_repeat < 2:
        return float(folds)
    return 1 + folds / (folds_per_repeat - 1)


def mean_over_folds(
    predictions: Predictions, measure: Callable[[Predictions, np.ndarray], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """Each metric that `measure` gives of a fold under its weights: its value, and then its resampled values."""
    by_fold = [measure(fold, weights) for fold, weights in resampled(predictions)]
    return {name: mean_of_defined([metrics[name] for metrics in by_fold]) for name in by_fold[0]}


def critical_value(subjects: int) -> float:
    """Student's t for a 95% interval."""
    from scipy.special import stdtrit

    return float(stdtrit(max(subjects - 1, 2), 0.975))


def share_interval(draws: np.ndarray, subjects: int, variance_factor: float) -> Estimate:
    """For a metric from 0 to 1, given as its value and then its resampled values.

    It is Wilson's interval at the sample size that the resampled variance implies, so it stays wide at 0 and at 1.
    """
    value = round(float(draws[0]), 12)  # sums of thirds must not leave a perfect score beside 1
    if np.isnan(value):
        return undefined()
    variance = float(np.nanvar(draws[1:]))
    spread = value * (1 - value)
    implied_size = spread / variance if variance > _ROUNDING and spread > _ROUNDING else subjects
    size = implied_size / variance_factor
    z = critical_value(subjects)
    centre = value + z**2 / (2 * size)
    half_width = z * np.sqrt(max(spread, 0) / size + z**2 / (4 * size**2))
    low = (centre - half_width) / (1 + z**2 / size)
    high = (centre + half_width) / (1 + z**2 / size)
    return {"value": value, "low": float(np.clip(low, 0, value)), "high": float(np.clip(high, value, 1))}


def normal_interval(
    draws: np.ndarray,
    subjects: int,
    variance_factor: float,
    back: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Estimate:
    """For a metric on a scale where its draws are about normal. `back` leads from that scale to its own."""
    if not np.isfinite(draws[0]):
        return undefined()
    margin = critical_value(subjects) * np.sqrt(variance_factor * draws[np.isfinite(draws)].var())
    value, *ends = back(draws[0] + np.array([0, -margin, margin])).tolist()
    return {"value": value, "low": min(ends), "high": max(ends)}


def mean_of_defined(values: np.ndarray | Sequence[Any], axis: int = 0) -> np.ndarray:
    """The mean without the NaNs, and NaN if there is nothing else."""
    values = np.asarray(values)
    return ratio(np.nansum(values, axis=axis), np.isfinite(values).sum(axis=axis))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where `bottom` is 0."""
    return top / np.where(bottom > 0, bottom, np.nan)
