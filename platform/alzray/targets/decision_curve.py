"""The net benefit of acting on a model's risks (Vickers and Elkin, 2006)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from alzray.display.blocks import Block
from alzray.display.drawing import panels
from alzray.tables.writing import write_csv

_THRESHOLDS = np.arange(1, 91) / 100
_VISIBLE_GAP = 0.01  # in net benefit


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


def _acting_on_everybody(outcomes: Outcomes, thresholds: np.ndarray) -> np.ndarray:
    return net_benefit(replace(outcomes, risks=np.ones(len(outcomes.risks))), thresholds)


def decision_block(models: Mapping[str, Outcomes], outcome: str) -> Block:
    fullest = max(models.values(), key=lambda own: len(own.risks))
    highest_risk = max(own.risks.max() for own in models.values())
    thresholds = _THRESHOLDS[max(highest_risk, 0.1) >= _THRESHOLDS]
    everybody = _acting_on_everybody(fullest, thresholds)
    curves = {name: net_benefit(own, thresholds) for name, own in models.items()}

    figure, (plot,) = panels(1, width=7.5, height=3.3)
    own_groups = {}
    for name, curve in curves.items():
        (line,) = plot.plot(thresholds, curve, label=f" {name}")  # matplotlib hides a label that starts with _
        own = _acting_on_everybody(models[name], thresholds)
        if np.abs(own - everybody).max() > _VISIBLE_GAP:
            own_groups[f"Act on everybody who has {name}"] = own
            plot.plot(thresholds, own, color=line.get_color(), linestyle="--", linewidth=1)
    plot.plot(thresholds, everybody, color="grey", linestyle="--", label=" act on everybody")
    plot.axhline(0, color="grey", linestyle=":", label=" act on nobody")
    top = max(everybody[0], 0.01, *(own[0] for own in own_groups.values())) * 1.1
    plot.set(xlabel=f"Risk of {outcome} from which one would act", ylabel="Net benefit", ylim=(-top / 5, top))
    plot.legend(loc="center left", bbox_to_anchor=(1, 0.5))

    table = pd.DataFrame({"Risk threshold": thresholds, "Act on everybody": everybody, **curves, **own_groups})
    note = "A model is of use at the thresholds where its curve lies above both grey lines, in a cohort like this one."
    if own_groups:
        note += " One that answers only some of the visits must instead lie above the dashed line of its own colour."
    return Block("Decision curves", figure, note, {"tables/decision-curves.csv": partial(write_csv, table)})
