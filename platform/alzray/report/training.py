"""The report's account of networks' training, and of stacks' weights."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from alzray.cohort.splits import FINAL
from alzray.display.blocks import Block
from alzray.display.cells import Cell
from alzray.display.drawing import panels
from alzray.models.catalogue import STACK
from alzray.models.contract import Curve
from alzray.stages.results import Findings

_FEWEST_EPOCHS_WITHOUT_MARKERS = 4


def network_blocks(findings: Findings) -> Iterator[Block]:
    facts_by_network = {}  # for each network, those of its refit in each fold
    for name in findings.fitted_models:
        refits = [work.refits[0] for work in findings.fitting.work_of(name) if work.split.name != FINAL]
        if refits[-1].is_network:
            facts_by_network[name] = [fit.facts() for fit in refits]
    if not facts_by_network:
        return
    for name, by_fold in facts_by_network.items():
        yield _curves(name, [facts["curve"] for facts in by_fold])
    sizes = pd.DataFrame(_size(name, by_fold[-1]) for name, by_fold in facts_by_network.items())
    yield Block("Network sizes", sizes, "A multiplication and an addition count as two operations.")


def stack_blocks(findings: Findings) -> Iterator[Block]:
    for name in findings.headline_models:
        if findings.plan.study.all_models[name].family != STACK:
            continue
        rows = []
        for split, outcome in findings.outcomes[name].items():
            weights = np.round(outcome.head.weights, 3)
            rows.append(
                {"Fold": "registered" if split == FINAL else split} | dict(zip(outcome.members, weights, strict=True))
            )
        yield Block(f"Weights of {name}", pd.DataFrame(rows), "How much each member counts, in each fold.")


def _curves(name: str, curves: list[Curve]) -> Block:
    in_training = {"loss": "loss", "accuracy": "training_accuracy"}
    measures = [measure for measure, key in in_training.items() if key in curves[0][0]]
    figure, axes = panels(len(measures), width=4, height=2.7)
    for plot, measure in zip(axes, measures, strict=True):
        lines = {
            in_training[measure]: ("C0", "training samples"),
            f"validation_{measure}": ("C1", "subjects set aside"),
        }
        for key, (colour, label) in lines.items():
            for curve in [own for own in curves if key in own[0]]:
                marker = "." if len(curve) < _FEWEST_EPOCHS_WITHOUT_MARKERS else ""
                own_label = label if curve is curves[0] else None
                values = [point[key] for point in curve]
                plot.plot(np.arange(len(curve)) + 1, values, color=colour, alpha=0.7, marker=marker, label=own_label)
        plot.set(xlabel="Epoch", ylabel=measure.capitalize())
        plot.locator_params(axis="x", integer=True)
    axes[0].legend()
    note = "A line for each test fold's network. " if len(curves) > 1 else ""
    return Block(f"Learning curves of {name}", figure, f"{note}No test subject is in them.")


def _size(name: str, facts: dict[str, Any]) -> dict[str, object]:
    megaflops = facts["flops"] / 1e6
    row: dict[str, object] = {
        "Network": name,
        "Parameters": Cell(f"{facts['parameters']:,}", facts["parameters"], {}),
        "MFLOPs per sample": Cell(f"{megaflops:,.1f}", megaflops, {}),
    }
    if "data_reduction" in facts:
        removed = facts["data_reduction"]
        row["Pixels removed by selection and cropping"] = Cell(f"{removed:.1%}", removed, {})
    return row
