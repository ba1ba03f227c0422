"""What a study found of one model, as a reader in a hurry needs it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from alzray.basics.errors import counted
from alzray.display.summary import Summary, Trust
from alzray.display.words import interval, joined
from alzray.evaluation.intervals import is_above
from alzray.models.catalogue import BEST
from alzray.report.cautions import cautions
from alzray.report.naming import chosen_in_test_folds, standing_for, tally, what_it_is
from alzray.stages.controls import SHUFFLED, control_meanings
from alzray.stages.results import Findings


def summary_of(findings: Findings, model: str = BEST) -> Summary:
    own_cautions = cautions(findings, model)
    points = {
        "Task": _task(findings),
        "Model": _model(findings, model),
        "Result": _result(findings, model),
        "Checks": _checks(findings, model),
    }
    return Summary(_trust(findings, model, bool(own_cautions)), points, own_cautions)


def _against_shortcuts(comparison: Mapping[str, Any], meanings: Mapping[str, str]) -> str:
    won = [name for name, difference in comparison["controls"].items() if difference["beaten"]]
    lost = [name for name in comparison["controls"] if name not in won]
    sentences = []
    if won:
        sentences.append(f"It beats {_named(won, meanings, 'and')}.")
    if lost:
        sentences.append(f"It is not shown to beat {_named(lost, meanings, 'or')}.")
    return " ".join(sentences)


def _named(shortcuts: list[str], meanings: Mapping[str, str], last: str) -> str:
    """A meaning may itself be a list, so several are set apart by semicolons."""
    seen = [meanings[name] for name in shortcuts if name != SHUFFLED]
    parts = ["chance"] if SHUFFLED in shortcuts else []
    if len(seen) == 1:
        parts.append(f"a model of {seen[0]}")
    elif seen:
        parts.append(f"simple models of these: {'; '.join(seen)}")
    return f", {last} ".join(parts)


def _trust(findings: Findings, model: str, has_cautions: bool) -> Trust:
    comparison = findings.metrics["comparisons"][model]
    requirements = findings.plan.target.requirements(findings.metrics["models"][model])
    if not (comparison["beats_controls"] and all(requirement.is_met for requirement in requirements)):
        return Trust.NOT_SHOWN
    beats_all = all(difference["beaten"] for difference in comparison["controls"].values())
    return Trust.SOUND if beats_all and not has_cautions else Trust.WITH_CAUTIONS


def _task(findings: Findings) -> str:
    plan = findings.plan
    whom = counted(len(plan.fold_table), "subject")
    if len(plan.cohort) > len(plan.fold_table):
        whom += f" with {len(plan.cohort):,} visits"
    return f"The task was to {plan.target.task}, in {whom}."


def _model(findings: Findings, model: str) -> str:
    chosen = standing_for(findings, model)
    if chosen == model:
        return f"The model {model} is {what_it_is(findings, model)}."
    sentence = f"The registered model is {chosen}: {what_it_is(findings, model)}."
    passed_over = findings.outcomes[model][findings.plan.registered_split].passed_over
    candidates = len(findings.plan.study.all_models[model].members) - len(passed_over)
    if candidates > 1:
        sentence += f" It was chosen among {candidates} on the training subjects alone."
    if passed_over:
        sentence += f" Too few visits had the inputs of {joined(passed_over)} for a comparison."
    by_fold = chosen_in_test_folds(findings, model)
    if set(by_fold) != {chosen}:
        sentence += f" Each test fold had its own choice ({tally(by_fold)}), and the result is theirs together."
    return sentence


def _result(findings: Findings, model: str) -> str:
    target = findings.plan.target
    estimates = findings.metrics["models"][model]
    predictions = findings.scores.models[model]
    own = estimates[target.score.key]
    if own["value"] is None:
        return f"The test subjects were too few or too alike to give any {target.score.title}."
    return (
        f"On {counted(len(set(predictions.subjects)), 'subject')} whom it had not seen, it reached "
        f"{target.score.title} {own['value']:.2f} (95% interval {own['low']:.2f} to {own['high']:.2f}; "
        f"{target.score.chance:g} is chance). {target.in_plain_counts(predictions, estimates)}"
    )


def _checks(findings: Findings, model: str) -> str:
    target = findings.plan.target
    comparison = findings.metrics["comparisons"][model]
    meanings = control_meanings(findings.plan)
    sentences = [_against_shortcuts(comparison, meanings)]
    sentences += [own.caution for own in target.requirements(findings.metrics["models"][model]) if not own.is_met]
    if "adds_to_demographics" in comparison:
        demographics = joined(findings.plan.study.demographic_roles)
        sentences.append(_added_to(demographics, comparison["adds_to_demographics"], target.score.title))
    named = {*findings.plan.study.covariates.columns(), *re.findall("[a-z]+", target.column.lower())}  # or predicted
    lacking = [role for role in ("age", "sex") if role not in named]
    if lacking:
        sentences.append(f"It was not compared with {joined(lacking)}. For that, add to the study's covariates.")
    if "reference" in comparison:
        sentences.append(
            _added_to(comparison["reference"]["name"], comparison["adds_to_reference"], target.score.title)
        )
    for name, difference in comparison["baselines"].items():
        reached = interval(findings.metrics["baselines"][name][target.score.key], decimals=2)
        standing = "which it beats" if is_above(difference, 0) else "which it is not shown to beat"
        sentences.append(f"A simple model of {findings.plan.baselines[name].meaning} has {reached}, {standing}.")
        unmeasured = np.setdiff1d(findings.scores.models[model].visits, findings.scores.baselines[name].visits)
        if len(unmeasured):
            sentences.append(f"That is without {counted(len(unmeasured), 'visit')} that it could not measure.")
    return " ".join(sentences)


def _added_to(other: str, gain: Mapping[str, Any], score: str) -> str:
    doubt = "" if is_above(dict(gain), 0) else ", which may be no gain"
    return f"Added to {other}, it changes the {score} by {interval(gain, signed=True, decimals=2)}{doubt}."
