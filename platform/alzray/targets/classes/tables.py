"""The report's tables that only classes have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pandas as pd

from alzray.display.blocks import Block
from alzray.display.cells import estimate_cell
from alzray.targets.classes.metrics import PROBABILITY_TITLES, TITLES
from alzray.targets.contract import HeldOut
from alzray.targets.resampling import Estimate, undefined

_STAGE_METRICS = ("auc", "accuracy", "sensitivity", "specificity")


def table_blocks(classes: Sequence[str], held_out: HeldOut) -> Iterator[Block]:
    if "stages" in held_out.metrics:
        yield _recalls(held_out)
        yield _by_stage(classes[0], held_out)
    yield _per_class(held_out)
    yield _probabilities(held_out)
    yield _predictive_values(classes[0], held_out)


def _recalls(held_out: HeldOut) -> Block:
    rows = []
    for name in held_out.predictions:
        row = {"Model": name, "Accuracy": estimate_cell(held_out.metrics["models"][name]["accuracy"])}
        for title, estimates in held_out.metrics["per_class"][name].items():
            row[f"Recall of {title}"] = estimate_cell(estimates["sensitivity"])
        rows.append(row)
    return Block(
        "Accuracy and recall", pd.DataFrame(rows), "A class's recall is the share of it that was called rightly."
    )


def _per_class(held_out: HeldOut) -> Block:
    rows = []
    for name in held_out.predictions:
        for title, estimates in held_out.metrics["per_class"][name].items():
            rows.append(
                {"Model": name, "Class": title} | {TITLES[key]: estimate_cell(own) for key, own in estimates.items()}
            )
    return Block("By class", pd.DataFrame(rows), "Each class against the rest.")


def _probabilities(held_out: HeldOut) -> Block:
    rows = []
    for name in held_out.predictions:
        estimates = held_out.metrics["models"][name]
        rows.append(
            {"Model": name} | {title: estimate_cell(estimates[key]) for key, title in PROBABILITY_TITLES.items()}
        )
    note = (
        "A lower Brier score is better. Sound probabilities have a slope of 1 and an intercept of 0. A slope under 1 "
        "means that they are too extreme, and an intercept over 0 that they are too low."
    )
    return Block("Probabilities", pd.DataFrame(rows), note)


def _by_stage(mildest: str, held_out: HeldOut) -> Block:
    rows = []
    for name in held_out.predictions:
        for stage, estimates in held_out.metrics["stages"][name].items():
            rows.append(
                {"Model": name, "Stage": stage} | {TITLES[key]: estimate_cell(estimates[key]) for key in _STAGE_METRICS}
            )
    note = (
        f"Stage 1 tells {mildest} from the rest. Stage 2 tells the rest apart, "
        "among visits that truly belong to it. The table of models has all classes together."
    )
    return Block("By stage", pd.DataFrame(rows), note)


def _predictive_values(mildest: str, held_out: HeldOut) -> Block:
    metrics, prevalence = held_out.metrics, held_out.prevalence
    rows = []
    for name in held_out.predictions:
        well = metrics["per_class"][name][mildest]  # its sensitivity is the specificity of all the others
        positive, negative = _predictive(well["specificity"], well["sensitivity"], prevalence)
        rows.append({"Model": name, "Positive": estimate_cell(positive), "Negative": estimate_cell(negative)})
    note = (
        f"If {100 * prevalence:g}% of those tested were not {mildest}. "
        "The ranges pair the ends of the intervals of sensitivity and specificity."
    )
    return Block(f"Predictive values at {100 * prevalence:g}% prevalence", pd.DataFrame(rows), note)


def _predictive(sensitivity: Estimate, specificity: Estimate, prevalence: float) -> tuple[Estimate, Estimate]:
    """The positive and the negative predictive value."""
    if sensitivity["value"] is None or specificity["value"] is None:
        return undefined(), undefined()
    positive, negative = {}, {}
    for end in ("value", "low", "high"):
        found = sensitivity[end] * prevalence
        cleared = specificity[end] * (1 - prevalence)
        called_ill = found + 1 - prevalence - cleared
        positive[end] = found / max(called_ill, 1e-12)
        negative[end] = cleared / max(1 - called_ill, 1e-12)
    return positive, negative
