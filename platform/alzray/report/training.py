"""The report's account of networks' training, and of stacks' weights."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from alzray.display.blocks import Block
from alzray.display.drawing import panels
from alzray.models.catalogue import STACK
from alzray.models.contract import Curve
from alzray.stages.results import Findings

_FEWEST_EPOCHS_WITHOUT_MARKERS = 4


def network_blocks(findings: Findings) -> Iterator[Block]:
    facts_by_network = {}  # for each network, those of its refit in each fold
    for name in findings.fitted_models:
        refits = [work.refits[0] for work in findings.fitting.work_of(name)]
        if refits[-1].is_network:
            facts_by_network[name] = [fit.facts() for fit in refits]
    if not facts_by_network:
        return
    figure, axes = panels(len(facts_by_network))
    for plot, (name, by_fold) in zip(axes, facts_by_network.items(), strict=True):
        for facts in by_fold:
            _draw_curve(plot, facts["curve"])
        plot.set(title=name, xlabel="Epoch", ylabel="Loss")
    note = "One line per fold: training loss in blue, and loss on subjects set aside for early stopping in orange."
    yield Block("Learning curves", figure, note)
    sizes = pd.DataFrame(_size(name, by_fold[-1]) for name, by_fold in facts_by_network.items())
    yield Block("Network sizes", sizes, "A multiplication and an addition count as two operations.")


def stack_blocks(findings: Findings) -> Iterator[Block]:
    for name in findings.headline_models:
        if findings.plan.study.all_models[name].family != STACK:
            continue
        rows = []
        for split, outcome in findings.outcomes[name].items():
            weights = np.round(outcome.head.weights, 3)
            rows.append({"Fold": split} | dict(zip(outcome.members, weights, strict=True)))
        yield Block(f"Weights of {name}", pd.DataFrame(rows))


def _draw_curve(plot: Axes, curve: Curve) -> None:
    epochs = np.arange(len(curve)) + 1
    marker = "." if len(curve) < _FEWEST_EPOCHS_WITHOUT_MARKERS else ""
    for key, colour in (("loss", "C0"), ("validation_loss", "C1")):
        if key in curve[0]:
            plot.plot(epochs, [point[key] for point in curve], color=colour, alpha=0.7, marker=marker)


def _size(name: str, facts: dict[str, Any]) -> dict[str, str]:
    return {
        "Network": name,
        "Parameters": f"{facts['parameters']:,}",
        "MFLOPs per sample": f"{facts['flops'] / 1e6:,.1f}",
        "Pixels removed by selection and cropping": f"{facts['data_reduction']:.1%}"
        if "data_reduction" in facts
        else "",
    }
