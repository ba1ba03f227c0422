"""The `shuffled` control: what AUC chance gives on this cohort, with these inputs and folds."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from alzray.cohort.splits import Split
from alzray.cohort.visits import Visits
from alzray.evaluation.metrics import mean_of_defined, weighted_auc
from alzray.models.contract import Training
from alzray.models.encoder import Encoder
from alzray.targets.weights import visit_weights


def shuffled_labels(labels: np.ndarray, subjects: np.ndarray, folds: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """(draws, visits).

    Subjects swap their whole series of labels, within their outer fold, so folds stay stratified.
    """
    generator = np.random.default_rng(seed)
    subject_of = pd.factorize(subjects, sort=True)[0]
    counts, order = np.bincount(subject_of), np.argsort(subject_of, kind="stable")
    starts = counts.cumsum() - counts
    visit_number = np.empty(len(labels), dtype=int)
    visit_number[order] = np.arange(len(labels)) - starts[subject_of[order]]
    fold_of = folds[order[starts]]
    donors = np.empty((draws, len(counts)), dtype=int)
    for members in (np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)):
        donors[:, members] = generator.permuted(np.tile(members, (draws, 1)), axis=1)
    donor = donors[:, subject_of]
    return labels[order[starts[donor] + np.minimum(visit_number, counts[donor] - 1)]]


def null_aucs(
    data: Training, inputs: Sequence[str], splits: Sequence[Split], labels: np.ndarray, n_classes: int
) -> np.ndarray:
    """The held-out AUC of a ridge classifier refitted to each row of `labels`. One solve per fold serves them all."""
    coarse = Visits({name: data.visits.inputs[name].coarse() for name in inputs})
    by_fold = []
    for split in (split for split in splits if len(split.test)):
        encoder, subjects = Encoder(inputs), data.subjects[split.train]
        training = encoder.fit_transform(coarse.take(split.train), subjects)[0].astype(float)
        test = encoder.transform(coarse.take(split.test))[0]
        weights = visit_weights(subjects)
        training -= weights @ training / weights.sum()
        columns, weighted = training.shape[1], training.T * weights
        solver = np.linalg.solve(weighted @ training + columns * np.eye(columns), weighted)
        scores = np.stack([test @ (solver @ (labels[:, split.train] == c).T) for c in range(n_classes)], axis=2)
        tested = visit_weights(data.subjects[split.test])[None]
        by_fold.append([weighted_auc(drawn[split.test], scores[:, at], tested)[0] for at, drawn in enumerate(labels)])
    return mean_of_defined(np.array(by_fold), axis=0)
