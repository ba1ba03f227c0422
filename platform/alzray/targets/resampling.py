"""Resampling subjects for 95% intervals. docs/statistics.md gives the method and its measured coverage."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alzray.targets.predictions import Predictions

DRAWS = 1000
_SEED = 0
_ROUNDING = 1e-12

Estimate = dict[str, Any]  # value, low and high
Measure = Callable[[Predictions, np.ndarray], dict[str, np.ndarray]]


def undefined() -> Estimate:
    """For a metric that no fold can show, as when each lacks a class."""
    return {"value": None, "low": None, "high": None}


class Resampled(NamedTuple):
    """A part that is `scored_apart`. The first of its 1 + DRAWS rows is the part as it is."""

    part: Predictions
    weights: np.ndarray  # (rows, visits), which keep each stratum's total
    # The next two differ from `weights` and from 1 only where a stratum is drawn across folds.
    drawn: np.ndarray  # (rows, visits), for what takes all folds together
    scale: np.ndarray  # (rows,): how much of the part was drawn


def resampled(predictions: Predictions) -> Iterator[Resampled]:
    """Subjects are drawn again within their fold and stratum.

    A stratum of which some fold has just one subject is drawn across the folds, or that subject would count as certain.
    """
    folds = _resampled_folds(predictions)
    if not predictions.pools_folds:
        return folds
    weights = np.hstack([fold.drawn for fold in folds])
    return iter([Resampled(predictions.in_order_of_folds(), weights, weights, np.ones(DRAWS + 1))])


def _resampled_folds(predictions: Predictions) -> Iterator[Resampled]:
    generator = np.random.default_rng(_SEED)
    folds = list(predictions.by_fold())
    strata_by_fold = [_strata_of_subjects(fold) for fold in folds]
    across_folds = {}
    for stratum in np.unique(np.concatenate(strata_by_fold)):
        sizes = [int(np.count_nonzero(strata == stratum)) for strata in strata_by_fold]
        if 1 in sizes:
            across_folds[stratum] = np.split(_times_drawn(sum(sizes), generator), np.cumsum(sizes), axis=1)

    for number, (fold, strata) in enumerate(zip(folds, strata_by_fold, strict=True)):
        weights, drawn = np.ones((2, DRAWS + 1, len(strata)))
        scale = np.ones(DRAWS + 1)
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            if stratum in across_folds:
                drawn[:, members] = across_folds[stratum][number]
                share = drawn[:, members].mean(axis=1, keepdims=True)
                weights[:, members] = np.nan_to_num(ratio(drawn[:, members], share), nan=1)
                scale *= share[:, 0]
            else:
                weights[:, members] = drawn[:, members] = _times_drawn(len(members), generator)
        subject_of = pd.factorize(fold.subjects, sort=True)[0]
        # Unlike indexing, `take` keeps each draw's weights together, which makes every metric quicker.
        weights, drawn = (own.take(subject_of, axis=1) * fold.weights for own in (weights, drawn))
        yield Resampled(fold, weights, drawn, scale)


def _strata_of_subjects(fold: Predictions) -> np.ndarray:
    subject_of, subjects = pd.factorize(fold.subjects, sort=True)
    strata = np.zeros(len(subjects), dtype=int)
    if fold.target.resamples_in_strata:
        np.maximum.at(strata, subject_of, fold.strata)
    return strata


def _times_drawn(size: int, generator: np.random.Generator) -> np.ndarray:
    """Drawing one fewer than there are keeps small strata from looking too certain (Rao and Wu, 1988)."""
    weights = np.ones((DRAWS + 1, size))
    if size > 1:
        weights[1:] = generator.multinomial(size - 1, np.full(size, 1 / size), DRAWS) * size / (size - 1)
    return weights


def widening(predictions: Predictions) -> float:
    """The factor on a variance for folds that share training subjects (Nadeau and Bengio, 2003).

    It grows with the repeats, since those are resampled apart although they test the same people.
    """
    folds = len(np.unique(predictions.folds))
    folds_per_repeat = folds / predictions.repeats
    if folds_per_repeat < 2:
        return float(folds)
    return 1 + folds / (folds_per_repeat - 1)


def mean_over_folds(predictions: Predictions, measure: Measure) -> dict[str, np.ndarray]:
    """Each metric that `measure` gives of a fold under its weights: its value, and then its resampled values."""
    return averaged(resampled(predictions), measure)


def averaged(folds: Iterable[Resampled], measure: Measure) -> dict[str, np.ndarray]:
    by_fold, subjects, scales = [], [], []
    for fold in folds:
        by_fold.append(measure(fold.part, fold.weights))
        subjects.append(fold.part.subjects)
        scales.append(fold.scale)
    shares = fold_weights(subjects)[:, None] * np.array(scales)
    return {name: weighted_mean([metrics[name] for metrics in by_fold], shares) for name in by_fold[0]}


def fold_weights(subjects_by_fold: Sequence[np.ndarray]) -> np.ndarray:
    """Folds of about one size count alike. One under half of the largest, such as a small site, counts by its size."""
    sizes = [len(set(subjects)) for subjects in subjects_by_fold]
    return np.minimum(1, 2 * np.array(sizes) / max(sizes, default=1))


def weighted_mean(by_fold: Sequence[Any], weights: np.ndarray) -> np.ndarray:
    """Over the folds that have a value, and NaN if none has. `weights` has the leading axes of `by_fold`."""
    values = np.asarray(by_fold, dtype=float)
    weights = weights.reshape(weights.shape + (1,) * (values.ndim - weights.ndim))
    return ratio(np.nansum(values * weights, axis=0), (np.isfinite(values) * weights).sum(axis=0))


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
