"""Figures and verdicts in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from alzray.stages.attrition import in_words, is_uneven

DISCLAIMER = "Research software, not a medical device. No result here may be used to diagnose or treat anyone."
METRIC_NAMES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
}
CONTROL_MEANINGS = {
    "demographics": "age, sex and site alone",
    "shuffled": "labels swapped between subjects; the range holds 95% of the draws",
    "missingness": "which inputs a visit has",
    "silence": "the non-speech parts of the recordings alone",
    "mask": "the brain's outline alone",
}


def interval(estimate: Mapping[str, Any], signed: bool = False) -> str:
    if estimate["value"] is None:
        return "undefined"
    value, low, high = (format(estimate[end], "+.3f" if signed else ".3f") for end in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def joined(words: list[str], last: str = "and") -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def against_controls(comparison: Mapping[str, Any]) -> str:
    won = [name for name, difference in comparison["controls"].items() if difference["beaten"]]
    lost = [name for name in comparison["controls"] if name not in won]
    if not lost:
        return "beats every control that ran"
    if not won:
        return "is not shown to beat any control"
    return f"beats {joined(won)}, but is not shown to beat {joined(lost, 'or')}"


def over_demographics(comparison: Mapping[str, Any]) -> str:
    if (added := comparison.get("adds_to_demographics")) is None:
        return "There is no demographics control, so what it adds to age and sex is unknown."
    clear = added["low"] is not None and added["low"] > 0
    return (
        "Added to demographics, it changes the AUC by "
        f"{interval(added, True)}{'' if clear else ', which may be no gain'}."
    )


def verdict(metrics: Mapping[str, Any], model: str) -> str:
    comparison = metrics["comparisons"][model]
    auc = interval(metrics["models"][model]["auc"])
    calls = ""
    if not comparison["calls_beat_chance"]:
        accuracy = interval(metrics["models"][model]["balanced_accuracy"])
        calls = f"At its threshold, its calls are not shown to beat chance: balanced accuracy {accuracy}. "
    return (
        f"On held-out subjects, {model} has AUC {auc}. It {against_controls(comparison)}. {calls}"
        f"{over_demographics(comparison)}"
    )


def cautions(metrics: Mapping[str, Any], model: str) -> list[str]:
    """What a reader must know beside the verdict."""
    return [
        *_circularity(metrics["comparisons"][model]),
        *_shifts(metrics),
        *_exclusions(metrics),
        *_shortcuts(metrics),
    ]


def _circularity(comparison: Mapping[str, Any]) -> list[str]:
    lines = []
    if columns := comparison["near_copies_of_label"]:
        lines.append(
            f"The study names {joined(columns)} as intended. Alone, such a column all but gives the label, so these "
            "results say little of the other inputs."
        )
    if scores := comparison["diagnostic_scores"]:
        lines.append(
            f"The inputs include {joined(scores)}. "
            "Such scores enter the diagnosis, so these results are partly circular."
        )
    return lines


def _shifts(metrics: Mapping[str, Any]) -> list[str]:
    return [shift_warning(cohort, columns) for cohort, columns in metrics["shifted_columns"].items()]


def shift_warning(cohort: str, columns: list[str]) -> str:
    return f"In {cohort}, {joined(columns)} lies far from the training data as a whole. Is the unit or coding the same?"


def _exclusions(metrics: Mapping[str, Any]) -> list[str]:
    lines = []
    for name, by_class in metrics["exclusions"].items():
        line = f"Files of {name} that were unusable or failed quality control: {in_words(by_class)}."
        if is_uneven(by_class):
            line += " The classes lost unequal shares, so those who remain may not stand for the cohort."
        lines.append(line)
    return lines


def _shortcuts(metrics: Mapping[str, Any]) -> list[str]:
    """A line for each control that could not run, or that tells the classes apart by itself."""
    return [f"The {name} control could not run: {reason}" for name, reason in metrics["skipped_controls"].items()] + [
        f"The {name} control ({CONTROL_MEANINGS[name.partition('-')[0]]}) reaches AUC {interval(found['auc'])}, "
        "above chance."
        for name, found in metrics["controls"].items()
        if name != "shuffled" and (found["auc"]["low"] or 0) > 0.5
    ]
