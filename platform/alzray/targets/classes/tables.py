"""The report's tables that only classes have."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pandas as pd

from alzray.display.blocks import Block
from alzray.display.words import interval
from alzray.targets.classes.metrics import PROBABILITY_TITLES, TITLES
from alzray.targets.contract import HeldOut
from alzray.targets.resampling import Estimate, undefined

_STAGE_METRICS = ("auc", "accuracy", "sensitivity", "specificity")


def table_blocks(classes: Sequence[str], held_out: HeldOut) -> Iterator[Block]:
    if "stages" in held_out.metrics:
        yield _by_stage(classes[0], held_out)
    yield _per_class(held_out)
    yield _probabilities(held_out)
    yield _predictive_values(classes[0], held_out)


def _per_class(held_out: HeldOut) -> Block:
    rows = []
    for name in held_out.predictions:
        for title, estimates in held_out.metrics["per_class"][name].items():
            rows.append(
                {"Model": name, "Class": title} | {TITLES[key]: interval(own) for key, own in estimates.items()}
            )
    return Block("By class", pd.DataFrame(rows), "Each class against the rest.")


def _probabilities(held_out: HeldOut) -> Block:
    rows = []
    for name in held_out.predictions:
        estimates = held_out.metrics["models"][name]
        rows.append({"Model": name} | {title: interval(estimates[key]) for key, title in PROBABILITY_TITLES.items()})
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
                {"Model": name, "Stage": stage} | {TITLES[key]: interval(estimates[key]) for key in _STAGE_METRICS}
            )
    note = (
        f"Stage 1 tells {mildest} from the rest. Stage 2 tells the rest apart, "
        "among visits that truly belong to it. The leaderboard has the whole cascade."
    )
    return Block("By stage", pd.DataFrame(rows), note)


def _predictive_values(mildest: str, held_out: HeldOut) -> Block:
    metrics, prevalence = held_out.metrics, held_out.prevalence
    rows = []
    for name in held_out.predictions:
        estimates = metrics["stages"][name]["stage1"] if "stages" in metrics else metrics["models"][name]
        positive, negative = _predictive(estimates["sensitivity"], estimates["specificity"], prevalence)
        rows.append({"Model": name, "Positive": interval(positive), "Negative": interval(negative)})
    note = (
        f"If {prevalence:.0%} of those tested were not {mildest}. "
        "The ranges pair the ends of the intervals of sensitivity and specificity."
    )
    return Block(f"Predictive values at {prevalence:.0%} prevalence", pd.DataFrame(rows), note)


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
