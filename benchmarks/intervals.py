"""How often the 95% intervals hold the truth, on simulated cohorts with one to three visits per subject.

The truth is what the fitted models score on 3,000 new subjects. Over folds, it is also their mean over all cohorts.
The arguments are the kind of target and the number of cohorts.
"""

import sys

import common  # noqa: F401

# isort: split
import numpy as np
import pandas as pd
from scipy.special import expit

from alzray.cohort.dealing import deal, set_aside, strata
from alzray.targets.catalogue import parse_target
from alzray.targets.classes import metrics as of_classes
from alzray.targets.contract import Target
from alzray.targets.number import metrics as of_numbers
from alzray.targets.predictions import Predictions
from alzray.targets.time_to_event import metrics as of_events

FEATURES, NEW_SUBJECTS = 10, 3000
ENDINGS = {"event": [1], "censored": [0], "competing": [2]}
LABELS = {
    "classes": {"column": "label", "classes": [0, 1]},
    "number": {"kind": "number", "column": "label"},
    "time_to_event": {"kind": "time_to_event", "column": "status", "time": "time", "horizons": [4], **ENDINGS},
}


def cohort(kind: str, subjects: int, effect: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    person = np.repeat(np.arange(subjects), rng.integers(1, 4, subjects))
    traits = rng.normal(size=(subjects, FEATURES))
    values = traits[person] + rng.normal(0, 0.4, (len(person), FEATURES))
    signal = effect / 2 * traits.sum(axis=1) / np.sqrt(FEATURES)
    if kind == "classes":
        labels = (person % 5 < 2).astype(int)
        return values + effect * labels[:, None] / np.sqrt(FEATURES), labels, person
    if kind == "number":  # its errors are skewed, as the MMSE's are
        return values, (signal - rng.gamma(4, 0.5, subjects))[person] + rng.normal(0, 0.3, len(person)), person
    ends = np.c_[rng.uniform(1, 12, subjects), rng.exponential(8 * np.exp(-signal)), rng.exponential(20, subjects)]
    return values, np.c_[ends.min(axis=1), ends.argmin(axis=1)][person], person


def predicted(
    target: Target, training: np.ndarray, labels: np.ndarray, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A ridge regression's values and decisions."""
    wanted = target.as_numbers(labels[None])[0, :, -1].astype(float)
    slopes = np.linalg.solve(training.T @ training + 30 * np.eye(FEATURES), training.T @ (wanted - wanted.mean()))
    shift = (new - training.mean(axis=0)) @ slopes
    if target.kind == "number":
        values = wanted.mean() + shift[:, None]
        return values, values + np.array([-2.2, 2.2])
    risks = expit(4 * (wanted.mean() - 0.5 + shift))
    return (np.c_[1 - risks, risks] if target.kind == "classes" else risks[:, None]), (risks > 0.4).astype(int)


def true_metrics(tested: Predictions) -> dict[str, float]:
    weights = tested.weights[None]
    if tested.target.kind == "classes":
        found = of_classes.measured(tested, weights) | of_classes.measured_together(tested, weights)
    elif tested.target.kind == "number":
        found = of_numbers.measured(tested, weights)
    else:
        found = of_events.measured([4], tested, weights)
    return {name: float(values[0]) for name, values in found.items()}


def coverage(kind: str, cohorts: int, subjects: int, effect: float, folds: int) -> pd.Series:
    target, rng = parse_target(LABELS[kind]), np.random.default_rng(0)
    lows, highs, truths = [], [], []
    for seed in range(cohorts):
        new_values, new_labels, new_people = cohort(kind, NEW_SUBJECTS, effect, rng)
        values, labels, person = cohort(kind, subjects, effect, rng)
        groups = strata(person, target.dealing_groups(labels))
        fold = (deal(groups, folds, seed) if folds > 1 else set_aside(groups, 0.2, seed) - 1).loc[person].to_numpy()
        results, truth = [], []
        for held in (fold == number for number in range(folds)):
            results.append(predicted(target, values[~held], labels[~held], values[held]))
            on_new = predicted(target, values[~held], labels[~held], new_values)
            truth.append(true_metrics(Predictions(target, new_people, new_people, 0 * new_people, new_labels, *on_new)))
        visits = np.concatenate([np.flatnonzero(fold == number) for number in range(folds)])
        joined = map(np.concatenate, zip(*results, strict=True))
        found = target.estimates(Predictions(target, visits, person[visits], fold[visits], labels[visits], *joined))
        lows.append({name: found[name]["low"] for name in target.metric_titles})
        highs.append({name: found[name]["high"] for name in target.metric_titles})
        truths.append(pd.DataFrame(truth).mean()[list(target.metric_titles)])
    low, high, truth_of_each = (pd.DataFrame(rows, dtype=float) for rows in (lows, highs, truths))
    aims = [truth_of_each, truth_of_each.mean()] if folds > 1 else [truth_of_each]
    return pd.DataFrame([(low.le(aim) & high.ge(aim)).sum() / low.count() for aim in aims]).min()


if __name__ == "__main__":
    cases = [(subjects, effect, folds) for folds in (1, 5) for subjects in (75, 300) for effect in (0, 1, 2.5)]
    table = pd.DataFrame({case: coverage(sys.argv[1], int(sys.argv[2]), *case) for case in cases})
    print(table.T.rename_axis(["subjects", "effect", "folds"]).round(3).to_string())
