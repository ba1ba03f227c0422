"""What all figures share."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

_MOST_LABEL_CHARACTERS = 60
_BOX_CHARACTERS = 34
_LINE_INCHES = 0.16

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
    drawn = axes.barh(range(len(values)), list(values.values()), tick_label=list(map(_shortened, values)))
    axes.invert_yaxis()
    axes.set_xlabel(label)
    return drawn


def _shortened(name: str) -> str:
    """In the middle, since long names often differ only in a side or a unit at their end."""
    half = _MOST_LABEL_CHARACTERS // 2
    return name if len(name) <= _MOST_LABEL_CHARACTERS else f"{name[: half - 1]}\u2026{name[-half:]}"


def flow_figure(steps: Sequence[tuple[str, Sequence[str]]]) -> Figure:
    """Boxes from top to bottom. Each step has its text, and the lines of what leaves the flow after it."""
    boxes = [textwrap.fill(text, _BOX_CHARACTERS) for text, _ in steps]
    asides = ["\n".join(textwrap.fill(line, _BOX_CHARACTERS + 8) for line in lines) for _, lines in steps]
    figure, (plot,) = panels(1)
    plot.axis("off")
    frame = {"boxstyle": "round,pad=0.5", "facecolor": "#eff4fd", "edgecolor": "#1c2430"}
    arrow = {"arrowstyle": "-|>", "color": "#1c2430"}
    top = 1.0  # in lines of text
    for box, aside in zip(boxes, asides, strict=True):
        plot.text(0.22, top, box, ha="center", va="top", bbox=frame)
        top += box.count("\n") + 1.4
        if box is boxes[-1]:
            break
        length = aside.count("\n") + 3 if aside else 2.5
        plot.annotate("", (0.22, top + length - 0.4), (0.22, top), arrowprops=arrow)
        if aside:
            middle = top + length / 2 - 0.3
            plot.annotate("", (0.49, middle), (0.22, middle), arrowprops=arrow)
            plot.text(0.5, middle, aside, va="center", bbox=frame | {"facecolor": "white"})
        top += length
    plot.set(xlim=(0, 1), ylim=(top + 0.5, 0))
    figure.set_size_inches(6, _LINE_INCHES * (top + 1))
    return figure
