"""A model's verdict and cautions, in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from alzray.display.words import interval, joined
from alzray.evaluation.intervals import is_above
from alzray.models.catalogue import BEST
from alzray.stages.attrition import in_words, is_uneven
from alzray.stages.controls import SHUFFLED, control_meanings
from alzray.stages.results import Findings


def verdict_of(findings: Findings, model: str = BEST) -> list[str]:
    """One paragraph on how good the model is, and then one for each caution."""
    return [_how_good(findings, model), *cautions(findings, model)]


def is_good(findings: Findings, model: str = BEST) -> bool:
    requirements = findings.plan.target.requirements(findings.metrics["models"][model])
    beats_controls = findings.metrics["comparisons"][model]["beats_controls"]
    return beats_controls and all(requirement.is_met for requirement in requirements)


def cautions(findings: Findings, model: str) -> list[str]:
    """What a reader must know beside the verdict."""
    metrics = findings.metrics
    shifts = [shift_warning(cohort, columns) for cohort, columns in metrics["shifted_columns"].items()]
    return [*_circularity(metrics["comparisons"][model]), *shifts, *_exclusions(findings), *_shortcuts(findings)]


def against_controls(comparison: Mapping[str, Any]) -> str:
    won = [name for name, difference in comparison["controls"].items() if difference["beaten"]]
    lost = [name for name in comparison["controls"] if name not in won]
    if not lost:
        return "beats every control that ran"
    if not won:
        return "is not shown to beat any control"
    return f"beats {joined(won)}, but is not shown to beat {joined(lost, 'or')}"


def shift_warning(cohort: str, columns: list[str]) -> str:
    return f"In {cohort}, {joined(columns)} lies far from the training data as a whole. Is the unit or coding the same?"


def _how_good(findings: Findings, model: str) -> str:
    target = findings.plan.target
    estimates = findings.metrics["models"][model]
    comparison = findings.metrics["comparisons"][model]
    sentences = [
        f"On held-out subjects, {model} has {target.score.title} {interval(estimates[target.score.key])}.",
        f"It {against_controls(comparison)}.",
        *(requirement.caution for requirement in target.requirements(estimates) if not requirement.is_met),
        _over_demographics(comparison, target.score.title),
        *_over_reference(comparison, target.score.title),
        *_over_baselines(findings, comparison),
    ]
    return " ".join(sentences)


def _over_demographics(comparison: Mapping[str, Any], score: str) -> str:
    if "adds_to_demographics" not in comparison:
        return "There is no demographics control, so what it adds to age and sex is unknown."
    added = comparison["adds_to_demographics"]
    doubt = "" if is_above(added, 0) else ", which may be no gain"
    return f"Added to demographics, it changes the {score} by {interval(added, signed=True)}{doubt}."


def _over_reference(comparison: Mapping[str, Any], score: str) -> list[str]:
    if "reference" not in comparison:
        return []
    added = comparison["adds_to_reference"]
    doubt = "" if is_above(added, 0) else ", which may be no gain"
    return [
        f"Added to {comparison['reference']['name']}, it changes the {score} by {interval(added, signed=True)}{doubt}."
    ]


def _over_baselines(findings: Findings, comparison: Mapping[str, Any]) -> list[str]:
    score = findings.plan.target.score
    sentences = []
    for name, difference in comparison["baselines"].items():
        reached = interval(findings.metrics["baselines"][name][score.key])
        standing = "which it beats" if is_above(difference, 0) else "which it is not shown to beat"
        sentences.append(f"A simple model of {findings.plan.baselines[name].meaning} has {reached}, {standing}.")
    return sentences


def _circularity(comparison: Mapping[str, Any]) -> list[str]:
    lines = []
    if comparison["near_copies_of_label"]:
        lines.append(
            f"The study names {joined(comparison['near_copies_of_label'])} as intended. Alone, such a column all but "
            "gives the label, so these results say little of the other inputs."
        )
    if comparison["diagnostic_scores"]:
        lines.append(
            f"The inputs include {joined(comparison['diagnostic_scores'])}. "
            "Such scores enter the diagnosis, so these results are partly circular."
        )
    return lines


def _exclusions(findings: Findings) -> list[str]:
    strata = findings.plan.target.strata_word
    lines = []
    for name, losses in findings.inputs.losses.items():
        line = f"Files of {name} that were unusable or failed quality control: {in_words(losses)}."
        if is_uneven(losses):
            line += f" The {strata} lost unequal shares, so those who remain may not stand for the cohort."
        lines.append(line)
    return lines


def _shortcuts(findings: Findings) -> list[str]:
    """A line for each control that could not run, or that predicts by itself."""
    metrics = findings.metrics
    score = findings.plan.target.score
    meanings = control_meanings(findings.plan)
    lines = [f"The {name} control could not run: {reason}" for name, reason in metrics["skipped_controls"].items()]
    for name, estimates in metrics["controls"].items():
        if name != SHUFFLED and is_above(estimates[score.key], score.chance):
            reached = f"{score.title} {interval(estimates[score.key])}"
            lines.append(f"The {name} control ({meanings[name]}) reaches {reached}, above chance.")
    return lines
