"""What all figures share."""

from __future__ import annotations

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a user's text stays a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "alzray",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def panels(count: int, columns: int = 4, width: float = 2.9, height: float = 2.7) -> tuple[Figure, list[Axes]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, position + 1) for position in range(count)]


def bars(axes: Axes, values: dict[str, float], label: str) -> BarContainer:
    drawn = axes.barh(range(len(values)), list(values.values()), tick_label=[f"{name:.60}" for name in values])
    axes.invert_yaxis()
    axes.set_xlabel(label)
    return drawn


def bar_figure(values: dict[str, float], label: str, with_values: bool = False) -> Figure:
    figure, (axes,) = panels(1, width=7, height=0.7 + 0.25 * len(values))
    drawn = bars(axes, values, label)
    if with_values:
        axes.bar_label(drawn, padding=3)
    return figure
