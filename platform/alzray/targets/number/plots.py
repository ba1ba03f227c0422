"""The report's plots of a held-out number."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from alzray.display.blocks import Block
from alzray.display.drawing import panels
from alzray.targets.contract import HeldOut

_MOST_MODELS = 8
_MOST_POINTS = 2000


def plot_blocks(name: str, held_out: HeldOut) -> Iterator[Block]:
    shown = dict(list(held_out.predictions.items())[:_MOST_MODELS])
    figure, axes = panels(len(shown), width=3.2, height=3.2)
    for plot, (model, own) in zip(axes, shown.items(), strict=True):
        _scatter(plot, own.labels, own.values[:, 0])
        ends = [own.labels.min(), own.labels.max()]
        plot.plot(ends, ends, color="grey", linestyle=":")
        plot.set(title=model, xlabel=name, ylabel="Predicted")
    note = "Held-out visits. An imperfect model draws high values down and low ones up, towards the mean."
    yield Block(f"Predicted against true {name}", figure, note)

    gaps = {model: own.target.gap_columns(own.labels, own.values, own.decisions) for model, own in shown.items()}
    if not all(gaps.values()):
        return
    figure, axes = panels(len(shown), width=3.2, height=3.2)
    for plot, (model, own) in zip(axes, shown.items(), strict=True):
        _scatter(plot, own.labels, gaps[model]["gap"])
        plot.axhline(0, color="grey", linestyle=":")
        plot.set(title=model, xlabel=name, ylabel="Gap")
    note = (
        f"The prediction minus what is usually predicted at that {name}, by a line that was fitted to the training "
        "subjects. It should not rise or fall from left to right. predictions.csv has it as gap."
    )
    yield Block("The corrected gap", figure, note)


def _scatter(plot: Axes, across: np.ndarray, up: np.ndarray) -> None:
    chosen = np.random.default_rng(0).permutation(len(across))[:_MOST_POINTS]
    plot.scatter(across[chosen], up[chosen], s=8, alpha=0.5, linewidths=0)
