"""Evaluation: the outer-test predictions, their metrics, and each model against the controls."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alzray.basics.errors import InputError
from alzray.cohort.splits import FINAL
from alzray.evaluation.intervals import Estimate, Predictions, auc_difference, calls_beat_chance, estimates
from alzray.evaluation.shuffled import null_aucs, shuffled_labels
from alzray.stages.cautions import circular_columns, shifts_between_cohorts
from alzray.stages.controls import GATING, PREFIX
from alzray.stages.fitting import Fitting
from alzray.stages.outcomes import Outcome, Outcomes, stacked
from alzray.study.spec import ModelSpec

METRICS_FORMAT = 1


@dataclass(frozen=True)
class Scores:
    predictions: dict[str, Predictions]  # of models and controls
    metrics: dict[str, Any]  # as in metrics.json


def held_out(by_split: Mapping[str, Outcome], labels: np.ndarray, subjects: np.ndarray) -> Predictions:
    parts = []
    for name, outcome in by_split.items():
        if name != FINAL:
            visits = np.flatnonzero(np.isfinite(outcome.test[:, 0]))
            probabilities = outcome.test[visits]
            parts.append((visits, np.full(len(visits), int(name)), probabilities, outcome.head.decide(probabilities)))
    visits, folds, probabilities, predicted = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Predictions(visits, subjects[visits], folds, labels[visits], probabilities, predicted)


def score(fitting: Fitting, outcomes: Outcomes, full_nulls: Mapping[str, np.ndarray]) -> Scores:
    """`full_nulls` has each model's AUCs from refitting the whole study to shuffled labels, if that was asked for."""
    plan, data = fitting.plan, fitting.records.data
    predictions = {name: held_out(by_split, data.labels, data.subjects) for name, by_split in outcomes.items()}
    if untested := [name for name, found in predictions.items() if not len(found) and not name.startswith(PREFIX)]:
        raise InputError(f"models.{untested[0]}: no test subject has this model's inputs. See excluded.csv.")
    controls = {
        name.removeprefix(PREFIX): found
        for name, found in predictions.items()
        if name.startswith(PREFIX) and len(found)
    }
    untested = [name.removeprefix(PREFIX) for name, found in predictions.items() if not len(found)]
    skipped = fitting.skipped_controls | dict.fromkeys(untested, "no test subject has what it needs.")
    nulls = _nulls(fitting) | dict(full_nulls)
    metrics: dict[str, Any] = {
        "format": METRICS_FORMAT,
        "classes": list(plan.cohort.classes),
        "models": {},
        "controls": {name: estimates(found) for name, found in controls.items()}
        | {"shuffled": {"auc": _range(nulls["best"])}},
        "comparisons": {},
        "skipped_controls": skipped,
        "shifted_columns": shifts_between_cohorts(plan),
    }
    for name, spec in plan.study.all_models.items():
        own = predictions[name]
        found = metrics["models"][name] = estimates(own)
        against = {control: auc_difference(own, other) for control, other in controls.items()}
        against["shuffled"] = _against_chance(found["auc"], nulls[name])
        against = {control: difference | {"beaten": _beats(difference)} for control, difference in against.items()}
        gates = [against[control]["beaten"] for control in GATING if control in against]
        gates += [False for control in GATING if control in skipped]
        comparison: dict[str, Any] = {"controls": against, "beats_controls": all(gates)}
        comparison["calls_beat_chance"] = calls_beat_chance(found["balanced_accuracy"], len(plan.cohort.classes))
        comparison |= circular_columns(plan, spec)
        if "demographics" in controls:
            joined = {
                split.name: stacked(
                    "logistic", [outcomes[m][split.name] for m in (name, f"{PREFIX}demographics")], data, split
                )
                for split in plan.splits
                if split.name != FINAL
            }
            together = held_out(joined, data.labels, data.subjects).among(own.visits)
            comparison["adds_to_demographics"] = auc_difference(together, controls["demographics"])
        if spec.family == "stack":
            leader = max(spec.members, key=lambda member: metrics["models"][member]["auc"]["value"] or 0)
            comparison["best_member"] = {"name": leader, **auc_difference(own, predictions[leader])}
        metrics["comparisons"][name] = comparison
        if len(plan.cohort.classes) > 2:
            metrics.setdefault("stages", {})[name] = {
                stage: estimates(part) for stage, part in _stages(own).items() if len(part)
            }
    return Scores(predictions, metrics)


def _beats(difference: Estimate) -> bool:
    return difference["low"] is not None and difference["low"] > 0 and difference.get("p_value", 0) <= 0.05


def permuted_labels(fitting: Fitting, draws: int) -> np.ndarray:
    plan, data = fitting.plan, fitting.records.data
    folds = plan.fold_table.loc[data.subjects, "fold"].to_numpy()
    return shuffled_labels(data.labels, data.subjects, folds, draws, plan.study.evaluation.seed)


def _nulls(fitting: Fitting) -> dict[str, np.ndarray]:
    """Chance for each model's own inputs and visits. A stack or `best` is held to the widest of its members'."""
    labels = permuted_labels(fitting, fitting.plan.study.controls.permutations)
    by_inputs: dict[tuple[str, ...], np.ndarray] = {}

    def null_of(name: str, spec: ModelSpec) -> np.ndarray:
        if spec.combines:
            return max((nulls[member] for member in spec.members), key=np.nanstd)
        if spec.inputs not in by_inputs:
            splits = [work.split for work in fitting.work if work.model == name and work.split.name != FINAL]
            n_classes = len(fitting.plan.cohort.classes)
            by_inputs[spec.inputs] = null_aucs(fitting.records.data, spec.inputs, splits, labels, n_classes)
        return by_inputs[spec.inputs]

    nulls: dict[str, np.ndarray] = {}
    for name, spec in fitting.plan.study.all_models.items():
        nulls[name] = null_of(name, spec)
    return nulls


def _range(null: np.ndarray) -> Estimate:
    if not len(null := null[np.isfinite(null)]):
        return {"value": None, "low": None, "high": None}
    return {
        "value": float(null.mean()),
        "low": float(np.quantile(null, 0.025)),
        "high": float(np.quantile(null, 0.975)),
    }


def _against_chance(observed: Estimate, null: np.ndarray) -> Estimate:
    if observed["value"] is None or (chance := _range(null)["value"]) is None:
        return {"value": None, "low": None, "high": None}
    p_value = (1 + (null >= observed["value"]).sum()) / (1 + np.isfinite(null).sum())
    return {key: value - chance for key, value in observed.items()} | {"p_value": float(p_value)}


def _stages(found: Predictions) -> dict[str, Predictions]:
    """The first class against the rest; then, among those truly in the rest, the later classes against each other."""
    first = np.c_[found.probabilities[:, 0], found.probabilities[:, 1:].sum(axis=1)]
    later = found.where(found.labels > 0)
    among = later.probabilities[:, 1:] / later.probabilities[:, 1:].sum(axis=1, keepdims=True)
    called = np.where(later.predicted > 0, later.predicted - 1, among.argmax(axis=1))
    return {
        "stage1": replace(
            found, labels=np.minimum(found.labels, 1), probabilities=first, predicted=np.minimum(found.predicted, 1)
        ),
        "stage2": replace(later, labels=later.labels - 1, probabilities=among, predicted=called),
    }
