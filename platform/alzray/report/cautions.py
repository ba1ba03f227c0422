"""What a reader must know beside a model's result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from alzray.display.words import interval, joined
from alzray.evaluation.intervals import is_above
from alzray.stages.attrition import in_words, is_uneven
from alzray.stages.controls import MISSINGNESS, SHUFFLED, control_meanings, presence
from alzray.stages.results import Findings

_MOST_NAMED_GAPS = 3


def cautions(findings: Findings, model: str) -> list[str]:
    metrics = findings.metrics
    shifts = [shift_warning(cohort, columns) for cohort, columns in metrics["shifted_columns"].items()]
    return [*_circularity(metrics["comparisons"][model]), *shifts, *_exclusions(findings), *_shortcuts(findings, model)]


def chance_caution(findings: Findings, model: str) -> str:
    """For a picture of what a model uses."""
    if findings.metrics["comparisons"][model]["controls"][SHUFFLED]["beaten"]:
        return ""
    return "Caution: this model is not shown to beat chance, so the picture may show only noise."


def shift_warning(cohort: str, columns: list[str]) -> str:
    return f"In {cohort}, {joined(columns)} lies far from the training data as a whole. Is the unit or coding the same?"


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
        line = f"Files of {name.partition('@')[0]} that were unusable or failed quality control: {in_words(losses)}."
        if is_uneven(losses):
            line += f" The {strata} lost unequal shares, so those who remain may not stand for the cohort."
        lines.append(line)
    return list(dict.fromkeys(lines))  # a grid's cells lose the same files


def _shortcuts(findings: Findings, model: str) -> list[str]:
    """A line for each shortcut that could not be tried, or that predicts by itself."""
    metrics = findings.metrics
    score = findings.plan.target.score
    meanings = control_meanings(findings.plan)
    lines = [
        f"No model of {meanings[name]} could be fitted: {why}" for name, why in metrics["skipped_controls"].items()
    ]
    for name, estimates in metrics["controls"].items():
        if name == SHUFFLED or not is_above(estimates[score.key], score.chance):
            continue
        line = f"A model of {meanings[name]} reaches {score.title} {interval(estimates[score.key], decimals=2)}"
        if metrics["comparisons"][model]["controls"][name]["beaten"]:
            line += ", so a part of the result may come from that."
        else:
            line += ", so the result may rest on that."
        lines.append(f"{line} {_gaps(findings)}" if name == MISSINGNESS else line)
    return lines


def _gaps(findings: Findings) -> str:
    """The inputs and columns whose gaps differ most between the strata."""
    cohort = findings.plan.cohort
    has = presence(findings.plan, findings.inputs.prepared.visits)
    is_missing = {name: has[name] == 0 for name in has.names if not has[name].all()}
    strata = cohort.by_stratum()

    def unevenness(name: str) -> float:
        return float(np.ptp([is_missing[name][own].mean() for own in strata.values() if own.any()]))

    sentences = []
    for name in sorted(is_missing, key=unevenness, reverse=True)[:_MOST_NAMED_GAPS]:
        counts = [
            f"{len(set(cohort.subjects[is_missing[name] & own]))} of {len(set(cohort.subjects[own]))}"
            + (f" {stratum}" if len(strata) > 1 else "")
            for stratum, own in reversed(strata.items())
        ]
        source, _, column = name.partition(".")
        is_column = name not in findings.inputs.prepared.visits.inputs
        what = f"The column {column} is blank" if is_column else f"The input {source} is missing"
        sentences.append(f"{what} for {joined(counts)} subjects.")
    return " ".join(sentences)
