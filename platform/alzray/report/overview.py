"""The report's first picture: each model and each shortcut, with its interval."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from alzray.display.blocks import Block
from alzray.display.drawing import panels
from alzray.display.words import capitalised
from alzray.models.catalogue import BEST
from alzray.report.naming import standing_for
from alzray.stages.controls import control_meanings
from alzray.stages.results import Findings

_MOST_MODELS = 8
_WINNER, _MODEL, _SHORTCUT = "#1d4ed8", "#7da2e8", "#6b7280"
_LABEL_CHARACTERS = 26


def overview_blocks(findings: Findings) -> Iterator[Block]:
    metrics, score = findings.metrics, findings.plan.target.score
    meanings = control_meanings(findings.plan)
    first, *others = findings.distinct_models[:_MOST_MODELS]
    winner = f"{first} (registered)" if first != BEST else f"best (registered as {standing_for(findings, BEST)})"
    rows = [(winner, metrics["models"][first], _WINNER)]
    rows += [(name, metrics["models"][name], _MODEL) for name in others]
    for name, own in metrics["baselines"].items():
        rows.append((capitalised(findings.plan.baselines[name].meaning), own, _SHORTCUT))
    for name, own in metrics["controls"].items():
        rows.append((capitalised(meanings[name]), own, _SHORTCUT))
    rows = [row for row in rows if row[1][score.key]["value"] is not None]

    figure, (plot,) = panels(1, width=4.8, height=0.7 + 0.33 * len(rows))
    for place, (_, estimates, colour) in enumerate(rows):
        own = estimates[score.key]
        plot.plot([own["low"], own["high"]], [place, place], color=colour, linewidth=2)
        plot.plot(own["value"], place, "o", color=colour)
        plot.annotate(f"  {own['value']:.2f}", (1, place), xycoords=plot.get_yaxis_transform(), va="center")
    plot.axvline(score.chance, color="grey", linestyle=":")
    labels = [textwrap.fill(title, _LABEL_CHARACTERS, max_lines=2, placeholder="…") for title, _, _ in rows]
    plot.set_yticks(range(len(rows)), labels)
    plot.set(xlabel=f"{score.title} on unseen subjects", ylim=(len(rows) - 0.5, -0.5))
    plot.set_xlim(max(plot.get_xlim()[0], score.chance - 1), score.perfect + 0.02)
    note = f"Models are blue, and what they should beat is grey. Lines are 95% intervals. {score.meaning}"
    yield Block("Models and shortcuts", figure, note)
