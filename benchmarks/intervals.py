"""How often the 95% intervals hold the truth, on simulated cohorts with one to three visits per subject.

The truth is what the fitted models score on 10,000 new subjects. Over folds, it is also their mean over all cohorts.
"""

from __future__ import annotations

import common  # noqa: F401

# isort: split
import numpy as np
import pandas as pd

from alzray.cohort.dealing import deal, set_aside, strata
from alzray.evaluation.intervals import estimates
from alzray.targets.classes.head import softmax
from alzray.targets.classes.metrics import measured
from alzray.targets.classes.target import Classes
from alzray.targets.predictions import Predictions

COHORTS, FEATURES = 400, 10
TARGET = Classes.named([0, 1])
METRICS = list(TARGET.metric_titles)


def cohort(subjects: int, effect: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    person = np.repeat(np.arange(subjects), rng.integers(1, 4, subjects))
    labels = (person % 5 < 2).astype(int)
    values = rng.normal(size=(subjects, FEATURES))[person] + rng.normal(0, 0.4, (len(person), FEATURES))
    return values + effect * labels[:, None] / np.sqrt(FEATURES), labels, person


def predictions(people: np.ndarray, folds: np.ndarray, labels: np.ndarray, probabilities: np.ndarray) -> Predictions:
    return Predictions(
        TARGET, np.arange(len(labels)), people, folds, labels, probabilities, probabilities.argmax(axis=1)
    )


def coverage(subjects: int, effect: float, folds: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    new_values, new_labels, new_people = cohort(10_000, effect, rng)
    bounds, truths = [], []
    for seed in range(COHORTS):
        values, labels, person = cohort(subjects, effect, rng)
        classes = strata(person, labels)
        fold = (deal(classes, folds, seed) if folds > 1 else set_aside(classes, 0.2, seed) - 1).loc[person].to_numpy()
        probabilities, truth = np.zeros((len(labels), 2)), []
        for held in (fold == number for number in range(folds)):
            centres = np.array([values[~held & (labels == c)].mean(axis=0) for c in (0, 1)])  # nearest centroid
            probabilities[held], new = (
                softmax(x @ centres.T - (centres**2).sum(axis=1) / 2) for x in (values[held], new_values)
            )
            found = measured(predictions(new_people, 0 * new_labels, new_labels, new), np.ones((1, len(new))))
            truth.append([found[name][0] for name in METRICS])
        tested = predictions(person, fold, labels, probabilities)
        estimated = estimates(tested.where(fold >= 0))
        bounds.append([[estimated[name][end] for name in METRICS] for end in ("low", "high")])
        truths.append(np.mean(truth, axis=0))
    low, high = np.array(bounds).transpose(1, 0, 2)
    targets = [np.array(truths), np.mean(truths, axis=0)] if folds > 1 else [np.array(truths)]
    return dict(zip(METRICS, np.min([((low <= t) & (t <= high)).mean(axis=0) for t in targets], axis=0), strict=True))


if __name__ == "__main__":
    cases = [(subjects, effect, folds) for folds in (1, 5) for subjects in (75, 300) for effect in (0, 1, 2.5)]
    print(
        pd.DataFrame({case: coverage(*case) for case in cases})
        .T.rename_axis(["subjects", "effect", "folds"])
        .round(3)
        .to_string()
    )
