"""The `shuffled` control: what score chance gives on this cohort, with these inputs and folds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from alzray.cohort.splits import Split
from alzray.cohort.visits import Visits
from alzray.models.contract import Training
from alzray.models.encoder import Encoder
from alzray.targets.contract import Target
from alzray.targets.resampling import Estimate, fold_weights, undefined, weighted_mean

SIGNIFICANCE = 0.05


def shuffled_labels(labels: np.ndarray, subjects: np.ndarray, folds: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """(draws, visits) labels.

    Subjects swap their whole series of labels, within their outer fold, so folds stay stratified.
    """
    generator = np.random.default_rng(seed)
    subject_of = pd.factorize(subjects, sort=True)[0]
    visit_counts = np.bincount(subject_of)
    by_subject = np.argsort(subject_of, kind="stable")  # the visits, with each subject's side by side
    starts = visit_counts.cumsum() - visit_counts
    visit_number = np.empty(len(labels), dtype=int)
    visit_number[by_subject] = np.arange(len(labels)) - starts[subject_of[by_subject]]

    fold_of_subject = folds[by_subject[starts]]
    donors = np.empty((draws, len(visit_counts)), dtype=int)
    for fold in np.unique(fold_of_subject):
        members = np.flatnonzero(fold_of_subject == fold)
        donors[:, members] = generator.permuted(np.tile(members, (draws, 1)), axis=1)

    donor_of_visit = donors[:, subject_of]
    donors_visit = np.minimum(visit_number, visit_counts[donor_of_visit] - 1)  # a shorter series repeats its last
    return labels[by_subject[starts[donor_of_visit] + donors_visit]]


def chance_scores(
    target: Target, data: Training, inputs: Sequence[str], splits: Sequence[Split], labels: np.ndarray
) -> np.ndarray:
    """The held-out score of a ridge regression refitted to each row of `labels`."""
    coarse = Visits({name: data.visits.inputs[name].coarse() for name in inputs})
    parts = [
        (split.test, _ridge_values(target, coarse, split, data.subjects, labels)) for split in splits if len(split.test)
    ]
    if target.pools_folds and parts:
        parts = [(np.concatenate([tested for tested, _ in parts]), np.concatenate([values for _, values in parts]))]
    by_part = []
    for tested, values in parts:
        weights = target.weights(data.subjects[tested])[None]
        by_draw = zip(labels[:, tested], values.swapaxes(0, 1), strict=True)
        by_part.append([target.scores_once_calibrated(*draw, weights)[0] for draw in by_draw])
    return weighted_mean(by_part, fold_weights([data.subjects[tested] for tested, _ in parts]))


def chance_range(scores: np.ndarray) -> Estimate:
    """The mean of the draws, and the range that holds 95% of them."""
    scores = scores[np.isfinite(scores)]
    if not len(scores):
        return undefined()
    low, high = np.quantile(scores, [0.025, 0.975])
    return {"value": float(scores.mean()), "low": float(low), "high": float(high)}


def over_chance(observed: Estimate, scores: np.ndarray) -> Estimate:
    """An observed score minus the mean of the draws, with its `p_value`."""
    chance = chance_range(scores)["value"]
    if observed["value"] is None or chance is None:
        return undefined()
    p_value = (1 + (scores >= observed["value"]).sum()) / (1 + np.isfinite(scores).sum())
    return {end: value - chance for end, value in observed.items()} | {"p_value": float(p_value)}


def _ridge_values(target: Target, visits: Visits, split: Split, subjects: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(test visits, draws, outputs) from (draws, visits) labels. One solve serves all draws."""
    wanted = target.as_numbers(labels[:, split.train])
    encoder = Encoder(list(visits.inputs))
    training = encoder.fit_transform(visits.take(split.train), subjects[split.train])[0].astype(float)
    test = encoder.transform(visits.take(split.test))[0]
    weights = target.weights(subjects[split.train])
    centre = weights @ training / weights.sum()
    training -= centre
    columns = training.shape[1]
    weighted = training.T * weights
    solver = np.linalg.solve(weighted @ training + columns * np.eye(columns), weighted)
    by_output = [(test - centre) @ (solver @ wanted[..., output].T) for output in range(wanted.shape[2])]
    return np.stack(by_output, axis=2) + np.average(wanted, axis=1, weights=weights)
