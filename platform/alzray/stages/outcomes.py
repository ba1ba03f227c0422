"""Calibration, stacks and `best`. All of it is fitted on out-of-fold predictions, inside one outer fold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alzray.basics.errors import InputError
from alzray.cohort.splits import Split
from alzray.evaluation.metrics import auc, mean_of_defined
from alzray.models.combine import Head, Method, cross_fitted
from alzray.models.contract import Training
from alzray.search.fits import Fit
from alzray.stages.fitting import Fitting
from alzray.study.spec import BEST

_LEAST_SHARED_VISITS = 0.5  # of the fullest candidate's; below it, a comparison would rest on a sliver of the cohort


@dataclass(frozen=True)
class Outcome:
    """One model in one outer fold. Probabilities are (visits, classes) over the cohort, NaN where there are none."""

    oof: np.ndarray
    test: np.ndarray
    head: Head
    inner_auc: float
    refits: tuple[Fit, ...] = ()
    members: tuple[str, ...] = ()
    chose: str | None = None  # for `best`, the model that it stands for


Outcomes = dict[str, dict[str, Outcome]]  # by model, then by split


def outcomes_of(fitting: Fitting) -> Outcomes:
    data, splits = fitting.records.data, fitting.plan.splits
    outcomes: Outcomes = {}
    for work in fitting.work:
        oof, test = work.probabilities(len(data.labels))
        outcome = _combined("calibrate", oof[None], test[None], data, work.split)
        outcomes.setdefault(work.model, {})[work.split.name] = replace(outcome, refits=tuple(work.refits))
    for name, spec in fitting.specs.items():
        for split in splits if spec.combines else ():
            members = {member: outcomes[member][split.name] for member in spec.members}
            if spec.family == BEST:
                outcome = _best(members, data, split)
            else:
                _require_shared_subjects(name, members)
                outcome = replace(stacked(spec.method, list(members.values()), data, split), members=tuple(members))
            outcomes.setdefault(name, {})[split.name] = outcome
    return {name: outcomes[name] for name in fitting.specs if name in outcomes}


def stacked(method: Method, members: Sequence[Outcome], data: Training, split: Split) -> Outcome:
    return _combined(method, np.array([m.oof for m in members]), np.array([m.test for m in members]), data, split)


def _combined(method: Method, oof: np.ndarray, test: np.ndarray, data: Training, split: Split) -> Outcome:
    training = oof[:, split.train], data.labels[split.train], data.subjects[split.train]
    crossed = np.full(oof.shape[1:], np.nan)
    crossed[split.train] = cross_fitted(method, *training, split.inner)
    head = Head.fit(method, *training)
    return Outcome(crossed, head.apply(test), head, _inner_auc(crossed, data, split.among(_covered(crossed))))


def _best(candidates: Mapping[str, Outcome], data: Training, split: Split) -> Outcome:
    """The highest inner AUC on the visits that the candidates share. A tie goes to the first."""
    covered = {name: _covered(outcome.oof) for name, outcome in candidates.items()}
    shared = max(covered.values(), key=np.sum)
    least, scores = _LEAST_SHARED_VISITS * shared.sum(), {}
    for name in sorted(covered, key=lambda name: -covered[name].sum()):
        if (shared & covered[name]).sum() >= least:
            shared, scores[name] = shared & covered[name], 0.0
    scores = {
        name: _inner_auc(candidates[name].oof, data, split.among(shared)) for name in candidates if name in scores
    }
    winner = max(scores, key=lambda name: round(scores[name], 12))
    return replace(candidates[winner], chose=winner)


def _covered(probabilities: np.ndarray) -> np.ndarray:
    return np.isfinite(probabilities[:, 0])


def _inner_auc(oof: np.ndarray, data: Training, split: Split) -> float:
    aucs = [auc(data.labels[held], oof[held], data.subjects[held]) for _, held in split.inner_folds()]
    return float(mean_of_defined(np.array(aucs), axis=0))


def _require_shared_subjects(name: str, members: Mapping[str, Outcome]) -> None:
    covered = np.array([_covered(outcome.oof) for outcome in members.values()])
    for member, own in zip(members, covered, strict=True):
        if not (own & (covered.sum(axis=0) > 1)).any():
            raise InputError(
                f"models.{name}: no subject's visit has the inputs of both '{member}' and another member, "
                "so there is nothing to stack. Such a stack would only learn which cohort a person came from."
            )
