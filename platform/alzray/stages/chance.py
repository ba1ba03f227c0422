"""What each model would score on shuffled labels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from alzray.cohort.splits import FINAL
from alzray.engine.work import Engine
from alzray.evaluation.intervals import mean_score
from alzray.evaluation.shuffled import chance_scores, shuffled_labels
from alzray.search.records import Records
from alzray.stages.fitting import Fitting
from alzray.stages.stacking import held_out, stack


def chance_by_model(fitting: Fitting, engine: Engine) -> dict[str, np.ndarray]:
    """For each of the study's models, a score per draw."""
    controls = fitting.plan.study.controls
    if controls.full_permutations:
        return _from_whole_refits(fitting, _shuffled(fitting, controls.full_permutations), engine)
    return _from_ridge_refits(fitting, _shuffled(fitting, controls.permutations))


def _shuffled(fitting: Fitting, draws: int) -> np.ndarray:
    plan, data = fitting.plan, fitting.data
    folds = plan.fold_table.loc[data.subjects, "fold"].to_numpy()
    return shuffled_labels(data.labels, data.subjects, folds, draws, plan.study.evaluation.seed)


def _from_ridge_refits(fitting: Fitting, labels: np.ndarray) -> dict[str, np.ndarray]:
    """On each model's own inputs and visits. A stack or `best` is held to the widest of its members'."""
    by_model: dict[str, np.ndarray] = {}
    by_inputs: dict[tuple[str, ...], np.ndarray] = {}
    for name, spec in fitting.plan.study.all_models.items():
        if spec.combines:
            by_model[name] = max((by_model[member] for member in spec.members), key=np.nanstd)
            continue
        if spec.inputs not in by_inputs:
            splits = [work.split for work in fitting.work_of(name) if work.split.name != FINAL]
            by_inputs[spec.inputs] = chance_scores(fitting.plan.target, fitting.data, spec.inputs, splits, labels)
        by_model[name] = by_inputs[spec.inputs]
    return by_model


def _from_whole_refits(fitting: Fitting, labels: np.ndarray, engine: Engine) -> dict[str, np.ndarray]:
    """The whole procedure is repeated, with its searches and networks."""
    plan = fitting.plan
    scores: dict[str, list[float]] = {name: [] for name in plan.study.all_models}
    for drawn in labels:
        data = replace(fitting.data, labels=drawn)
        again = Fitting(plan, plan.study.all_models, Records(fitting.records.work, data))
        again.search(engine)
        again.fit(engine)
        for name, by_split in stack(again).items():
            scores[name].append(mean_score(held_out(by_split, plan.target, data)))
    return {name: np.array(own) for name, own in scores.items()}
