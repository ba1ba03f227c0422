"""The net benefit of acting on a model's risks (Vickers and Elkin, 2006)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from alzray.display.blocks import Block
from alzray.display.drawing import panels
from alzray.tables.writing import write_csv

_THRESHOLDS = np.arange(1, 91) / 100


@dataclass(frozen=True)
class Outcomes:
    risks: np.ndarray
    is_case: np.ndarray
    shares: np.ndarray  # each visit's share of the cohort


def net_benefit(outcomes: Outcomes, thresholds: np.ndarray) -> np.ndarray:
    """Cases found, less false alarms at the odds of the threshold, per person."""
    is_flagged = outcomes.risks >= thresholds[:, None]
    found = is_flagged @ (outcomes.shares * outcomes.is_case)
    false_alarms = is_flagged @ (outcomes.shares * ~outcomes.is_case)
    return found - false_alarms * thresholds / (1 - thresholds)


def decision_block(models: Mapping[str, Outcomes], outcome: str) -> Block:
    fullest = max(models.values(), key=lambda own: len(own.risks))
    highest_risk = max(own.risks.max() for own in models.values())
    thresholds = _THRESHOLDS[max(highest_risk, 0.1) >= _THRESHOLDS]
    everybody = net_benefit(Outcomes(np.ones(len(fullest.risks)), fullest.is_case, fullest.shares), thresholds)
    curves = {name: net_benefit(own, thresholds) for name, own in models.items()}

    figure, (plot,) = panels(1, width=7.5, height=3.3)
    for name, curve in curves.items():
        plot.plot(thresholds, curve, label=f" {name}")  # matplotlib hides a label that starts with _
    plot.plot(thresholds, everybody, color="grey", linestyle="--", label=" act on everybody")
    plot.axhline(0, color="grey", linestyle=":", label=" act on nobody")
    top = max(everybody[0], 0.01) * 1.1
    plot.set(xlabel=f"Risk of {outcome} from which one would act", ylabel="Net benefit", ylim=(-top / 5, top))
    plot.legend(loc="center left", bbox_to_anchor=(1, 0.5))

    table = pd.DataFrame({"Risk threshold": thresholds, "Act on everybody": everybody, **curves})
    note = "A model is of use at the thresholds where its curve lies above both grey lines, in a cohort like this one."
    return Block("Decision curves", figure, note, {"tables/decision-curves.csv": partial(write_csv, table)})
