"""Evaluation: the outer-test predictions, their metrics, and each model against the controls."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from alzray.basics.errors import InputError
from alzray.cohort.splits import FINAL
from alzray.engine.work import Engine
from alzray.evaluation.intervals import estimates, is_above
from alzray.evaluation.pairing import CHOICE_OF_VISITS, name_of_choice
from alzray.evaluation.shuffled import SIGNIFICANCE, chance_range, over_chance
from alzray.models.catalogue import BEST, STACK, family
from alzray.stages.attrition import Losses
from alzray.stages.cautions import circular_columns, shifts_between_cohorts
from alzray.stages.chance import chance_by_model
from alzray.stages.controls import (
    BASELINE,
    DEMOGRAPHICS,
    GATING,
    MISSINGNESS,
    PREFIX,
    SHUFFLED,
    TOGETHER,
    WITHOUT_SITE,
    differ_in_presence,
    gating_among,
)
from alzray.stages.fitting import Fitting
from alzray.stages.pairs import BySplit, Pairs
from alzray.stages.stacking import Outcomes, chosen_model, held_out
from alzray.study.spec import ModelSpec
from alzray.targets.predictions import Predictions, is_predicted
from alzray.targets.resampling import Estimate

METRICS_FORMAT = 1
_OVER_DEMOGRAPHICS, _OVER_REFERENCE = "adds_to_demographics", "adds_to_reference"


@dataclass(frozen=True)
class Scores:
    models: dict[str, Predictions]
    controls: dict[str, Predictions]
    baselines: dict[str, Predictions]
    metrics: dict[str, Any]  # as in metrics.json


def evaluate(fitting: Fitting, outcomes: Outcomes, losses: dict[str, Losses], engine: Engine) -> Scores:
    plan = fitting.plan
    target = plan.target
    pairs = Pairs(fitting)
    outcomes = outcomes | _shortcuts_together(fitting, outcomes, pairs)
    models, controls, skipped = _tested(fitting, outcomes)
    baselines = {name: controls.pop(BASELINE + name) for name in plan.baselines if BASELINE + name in controls}
    chance = chance_by_model(fitting, engine)
    control_metrics = {name: estimates(predictions) for name, predictions in controls.items()}
    control_metrics[SHUFFLED] = {target.score.key: chance_range(chance[BEST])}
    metrics = {
        "format": METRICS_FORMAT,
        **target.summary(),
        "models": {name: estimates(predictions) for name, predictions in models.items()},
        "controls": control_metrics,
        "baselines": {name: estimates(predictions) for name, predictions in baselines.items()},
        "comparisons": {},
        "skipped_controls": skipped,
        CHOICE_OF_VISITS: name_of_choice(plan.study),
        "shifted_columns": shifts_between_cohorts(plan),
    }
    scores = Scores(models, controls, baselines, metrics)
    bases = _bases(fitting, outcomes, pairs)
    for name, spec in plan.study.all_models.items():
        comparison = _comparison(fitting, outcomes, pairs, scores, name, spec, chance[name])
        if name != plan.study.reference and _OVER_REFERENCE in bases:
            comparison[_OVER_REFERENCE] = pairs.gain(outcomes[name], bases[_OVER_REFERENCE])
        if DEMOGRAPHICS in controls:
            comparison[_OVER_DEMOGRAPHICS] = pairs.gain(outcomes[name], bases[_OVER_DEMOGRAPHICS])
        metrics["comparisons"][name] = comparison
        for key, details in (target.details(models[name]) | _stage_details(fitting, outcomes, name)).items():
            metrics.setdefault(key, {})[name] = details
    metrics["exclusions"] = losses
    return scores


def score_value(metrics: dict[str, Any], model: str, key: str) -> float:
    """For ranking models. One whose score is undefined comes last."""
    value = metrics["models"][model][key]["value"]
    return -np.inf if value is None else float(value)


def _among(outcomes: Outcomes, *controls: str) -> list[BySplit]:
    return [outcomes[PREFIX + name] for name in controls if PREFIX + name in outcomes]


def _shortcuts_together(fitting: Fitting, outcomes: Outcomes, pairs: Pairs) -> Outcomes:
    """A model could beat each of them by knowing no more than both."""
    demographics, missingness = _among(outcomes, DEMOGRAPHICS, WITHOUT_SITE), _among(outcomes, MISSINGNESS)
    if not (demographics and missingness and differ_in_presence(fitting.data.visits)):
        return {}
    return {PREFIX + TOGETHER: pairs.stacked([*demographics, *missingness])}


def _bases(fitting: Fitting, outcomes: Outcomes, pairs: Pairs) -> dict[str, BySplit]:
    """What a model is added to. Each knows who was measured, so that this does not pass for the model's own gain."""
    bases: dict[str, BySplit] = {}
    demographics = _among(outcomes, TOGETHER) or _among(outcomes, DEMOGRAPHICS, WITHOUT_SITE)
    if demographics:
        bases[_OVER_DEMOGRAPHICS] = pairs.stacked(demographics)
    reference = fitting.plan.study.reference
    if reference:
        missingness = _among(outcomes, MISSINGNESS) if differ_in_presence(fitting.data.visits) else []
        bases[_OVER_REFERENCE] = pairs.within(outcomes[reference], pairs.stacked([outcomes[reference], *missingness]))
    return bases


def _tested(
    fitting: Fitting, outcomes: Outcomes
) -> tuple[dict[str, Predictions], dict[str, Predictions], dict[str, str]]:
    """The predictions of the models and of the controls, and why each of the other controls could not run."""
    models, controls = {}, {}
    skipped = dict(fitting.skipped_controls)
    for name, by_split in outcomes.items():
        predictions = held_out(by_split, fitting.plan.target, fitting.data)
        if not name.startswith(PREFIX):
            if not len(predictions):
                raise InputError(f"models.{name}: no test subject has this model's inputs. See excluded.csv.")
            models[name] = predictions
        elif len(predictions):
            controls[name.removeprefix(PREFIX)] = predictions
        else:
            skipped[name.removeprefix(PREFIX)] = "no test subject has what it needs."
    return models, controls, skipped


def _comparison(
    fitting: Fitting, outcomes: Outcomes, pairs: Pairs, scores: Scores, name: str, spec: ModelSpec, chance: np.ndarray
) -> dict[str, Any]:
    """How one model stands against the controls and, if it is a stack, against its members."""
    target = fitting.plan.target
    own = outcomes[name]
    own_metrics = scores.metrics["models"][name]
    differences = {control: pairs.difference(own, outcomes[PREFIX + control]) for control in scores.controls}
    differences[SHUFFLED] = over_chance(own_metrics[target.score.key], chance)
    against = {control: difference | {"beaten": _is_a_gain(difference)} for control, difference in differences.items()}
    has_unrun_gate = any(control in scores.metrics["skipped_controls"] for control in GATING)
    if TOGETHER in against:
        against[TOGETHER]["required"] = _sees_who_was_measured(outcomes, name)
    beats_gates = all(difference["beaten"] for difference in gating_among(against).values())

    comparison: dict[str, Any] = {"controls": against, "beats_controls": beats_gates and not has_unrun_gate}
    comparison |= {requirement.key: requirement.is_met for requirement in target.requirements(own_metrics)}
    comparison["baselines"] = {
        baseline: pairs.difference(own, outcomes[PREFIX + BASELINE + baseline]) for baseline in scores.baselines
    }
    comparison |= circular_columns(fitting.plan, outcomes, name)
    reference = fitting.plan.study.reference
    if reference and reference != name:
        comparison["reference"] = {"name": reference, **pairs.difference(own, outcomes[reference])}
    if spec.family == STACK:
        leader = max(spec.members, key=lambda member: score_value(scores.metrics, member, target.score.key))
        comparison["best_member"] = {"name": leader, **pairs.difference(own, outcomes[leader])}
    return comparison


def _sees_who_was_measured(outcomes: Outcomes, name: str) -> bool:
    """Whether it is a stack that is told which of its members a visit has, in any fold."""

    def sees(model: str, split: str) -> bool:
        members = outcomes[chosen_model(outcomes, model, split)][split].members
        are_uneven = len({outcomes[member][split].covered.tobytes() for member in members}) > 1
        return are_uneven or any(sees(member, split) for member in members)

    return any(sees(name, split) for split in outcomes[name])


def _stage_details(fitting: Fitting, outcomes: Outcomes, name: str) -> dict[str, Any]:
    """Empty unless the model, or whichever it chose, has stages in every fold."""
    data, target = fitting.data, fitting.plan.target
    folds = []
    for split in (split.name for split in fitting.plan.splits if split.name != FINAL):
        model = chosen_model(outcomes, name, split)
        refits = outcomes[model][split].refits
        if not (refits and all(family(fit.recipe.family).has_stages for fit in refits)):
            return {}
        work = next(work for work in fitting.work_of(model) if work.split.name == split)
        pair = []
        for values in work.values(len(data.labels)):
            visits = np.flatnonzero(is_predicted(values))
            fold, undecided = np.full(len(visits), int(split)), np.zeros(len(visits), dtype=int)
            pair.append(
                Predictions(target, visits, data.subjects[visits], fold, data.labels[visits], values[visits], undecided)
            )
        folds.append((pair[0], pair[1]))
    return target.stage_details(folds)


def _is_a_gain(difference: Estimate) -> bool:
    return is_above(difference, 0) and difference.get("p_value", 0) <= SIGNIFICANCE
