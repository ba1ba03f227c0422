"""Calibration, stacks and `best`. All of it is fitted on out-of-fold values, inside one outer fold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from alzray.basics.errors import InputError
from alzray.cohort.splits import FINAL, Split
from alzray.models.catalogue import BEST
from alzray.models.contract import Training
from alzray.models.fits import Fit
from alzray.stages.fitting import Fitting
from alzray.study.spec import ModelSpec
from alzray.targets.contract import CALIBRATE, Head, Target
from alzray.targets.predictions import Predictions, is_predicted
from alzray.targets.resampling import mean_of_defined

_LEAST_SHARED_VISITS = 0.5  # of the fullest candidate's; below it, a comparison would rest on a sliver of the cohort


@dataclass(frozen=True)
class Outcome:
    """One model in one outer fold. Its values cover the whole cohort, with NaN where there are none."""

    oof: np.ndarray
    test: np.ndarray
    head: Head
    inner_score: float
    test_decisions: np.ndarray
    refits: tuple[Fit, ...] = ()
    members: tuple[str, ...] = ()
    chose: str | None = None  # for `best`, the model that it stands for
    passed_over: tuple[str, ...] = ()  # and those that had too few of the visits to compete

    @property
    def covered(self) -> np.ndarray:
        return is_predicted(self.oof) | is_predicted(self.test)

    def only_where(self, is_kept: np.ndarray) -> Outcome:
        oof, test = (np.where(is_kept[:, None], values, np.nan) for values in (self.oof, self.test))
        return replace(self, oof=oof, test=test)


Outcomes = dict[str, dict[str, Outcome]]  # by model, and then by split


def stack(fitting: Fitting) -> Outcomes:
    """Calibrates each fitted model, and then makes the models that combine others."""
    plan = fitting.plan
    outcomes: Outcomes = {}
    for work in fitting.work:
        oof, test = work.values(len(plan.cohort))
        outcome = Combiner(plan.target, fitting.data, work.split).combined(CALIBRATE, [oof], [test])
        outcomes.setdefault(work.model, {})[work.split.name] = replace(outcome, refits=tuple(work.refits))
    for name, spec in fitting.specs.items():
        if spec.combines:
            outcomes[name] = {split.name: _of_members(fitting, name, spec, split, outcomes) for split in plan.splits}
    return {name: outcomes[name] for name in fitting.specs if name in outcomes}


@dataclass(frozen=True)
class Combiner:
    """Fits heads and chooses among models, on the training visits of one outer fold."""

    target: Target
    data: Training
    split: Split

    def stacked(self, method: str, members: Sequence[Outcome]) -> Outcome:
        return self.combined(method, [member.oof for member in members], [member.test for member in members])

    def combined(
        self, method: str, oof_by_member: Sequence[np.ndarray], test_by_member: Sequence[np.ndarray]
    ) -> Outcome:
        members = np.array(oof_by_member)
        # The result's own out-of-fold values come from heads that were fitted on the other inner folds.
        oof = np.full(members.shape[1:], np.nan)
        for train, held in self.split.inner_folds():
            oof[held] = self._head(method, members, train).apply(members[:, held])
        head = self._head(method, members, self.split.train)
        tested = np.array(test_by_member)
        test = head.apply(tested)
        decisions = head.decide(test, is_predicted(tested))
        return Outcome(oof, test, head, self._inner_score(oof, is_predicted(oof)), decisions)

    def on_shared(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        """For a comparison on the visits that all have. One that has more is calibrated again, to just those.

        Otherwise a model of the sicker patients would win by their mean alone.
        """
        is_shared = np.all([outcome.covered for outcome in outcomes], axis=0)
        shared = replace(self, split=self.split.among(is_shared))
        if self.target.score.only_ranks or len(shared.split.inner_folds()) < 2:
            return list(outcomes)
        compared = []
        for outcome in outcomes:
            has_more = (outcome.covered & ~is_shared)[self.split.train].any()
            compared.append(shared.stacked(CALIBRATE, [outcome.only_where(is_shared)]) if has_more else outcome)
        return compared

    def best(self, candidates: Mapping[str, Outcome]) -> Outcome:
        """The highest inner score on the visits that the candidates share. A tie goes to the first."""
        covered = {name: is_predicted(outcome.oof) for name, outcome in candidates.items()}
        fullest_first = sorted(covered, key=lambda name: -covered[name].sum())
        is_shared = covered[fullest_first[0]]
        fewest_visits = _LEAST_SHARED_VISITS * is_shared.sum()
        contestants = set()
        for name in fullest_first:
            if (is_shared & covered[name]).sum() >= fewest_visits:
                is_shared = is_shared & covered[name]
                contestants.add(name)
        names = [name for name in candidates if name in contestants]
        compared = self.on_shared([candidates[name] for name in names])
        scores = {name: self._inner_score(own.oof, is_shared) for name, own in zip(names, compared, strict=True)}
        winner = max(scores, key=lambda name: round(scores[name], 12))
        return replace(
            candidates[winner], chose=winner, passed_over=tuple(name for name in candidates if name not in contestants)
        )

    def _head(self, method: str, members: np.ndarray, visits: np.ndarray) -> Head:
        return self.target.fit_head(method, members[:, visits], self.data.labels[visits], self.data.subjects[visits])

    def _inner_score(self, oof: np.ndarray, is_counted: np.ndarray) -> float:
        scores = []
        for _, held in self.split.among(is_counted).inner_folds():
            scores.append(self.target.score_of(self.data.labels[held], oof[held], self.data.subjects[held]))
        return float(mean_of_defined(scores))


def _of_members(fitting: Fitting, name: str, spec: ModelSpec, split: Split, outcomes: Outcomes) -> Outcome:
    combiner = Combiner(fitting.plan.target, fitting.data, split)
    members = {member: outcomes[member][split.name] for member in spec.members}
    if spec.family == BEST:
        return combiner.best(members)
    _require_shared_visits(name, members)
    method = spec.method or fitting.plan.study.default_stack_method
    return replace(combiner.stacked(method, list(members.values())), members=tuple(members))


def _require_shared_visits(name: str, members: Mapping[str, Outcome]) -> None:
    covered = {member: is_predicted(outcome.oof) for member, outcome in members.items()}
    has_two_members = np.sum(list(covered.values()), axis=0) > 1
    for member, own in covered.items():
        if not (own & has_two_members).any():
            raise InputError(
                f"models.{name}: no subject's visit has the inputs of both '{member}' and another member, "
                "so there is nothing to stack. Such a stack would only learn which cohort a person came from."
            )


def chosen_model(outcomes: Outcomes, model: str, split: str) -> str:
    """The model that `best`, or the best cell of a grid, stands for in one split. Any other stands for itself."""
    while chosen := outcomes[model][split].chose:
        model = chosen
    return model


def held_out(by_split: Mapping[str, Outcome], target: Target, data: Training) -> Predictions:
    """One model's predictions for the test visits of every outer fold."""
    visits, folds, values, decisions = [], [], [], []
    for name, outcome in by_split.items():
        if name == FINAL:
            continue
        tested = np.flatnonzero(is_predicted(outcome.test))
        visits.append(tested)
        folds.append(np.full(len(tested), int(name)))
        values.append(outcome.test[tested])
        decisions.append(outcome.test_decisions[tested])
    positions = np.concatenate(visits)
    return Predictions(
        target=target,
        visits=positions,
        subjects=data.subjects[positions],
        folds=np.concatenate(folds),
        labels=data.labels[positions],
        values=np.concatenate(values),
        decisions=np.concatenate(decisions),
    )
