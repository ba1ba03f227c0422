"""The model card that a registered version carries. It holds no participant's data."""

from __future__ import annotations

import re

from alzray.display.words import DISCLAIMER, interval
from alzray.report.methods import methods
from alzray.report.verdict import verdict_of
from alzray.stages.results import Findings

_MARKDOWN = re.compile(r"([\\`*_<>\[\]#!|])")


def model_card(findings: Findings, model: str, registered: str, holds_training_rows: bool, holds_words: bool) -> str:
    target = findings.plan.target
    outcome = findings.outcomes[model][findings.plan.registered_split]
    estimates = findings.metrics["models"][model]
    paragraphs = [
        DISCLAIMER,
        " ".join(verdict_of(findings, model)),
        "; ".join(f"{title} {interval(estimates[key])}" for key, title in target.metric_titles.items()) + ".",
        " ".join(target.rule_in_full(outcome.head)),
    ]
    if outcome.chose:
        paragraphs.append(f"It is the study's model {outcome.chose}.")
    if holds_training_rows:
        paragraphs.append("It holds training rows by nature. Share it only as you would share the data.")
    if holds_words:
        paragraphs.append(
            "It holds words that several training subjects used. A name that they share, such as "
            "their town's, may be among them. Read its vocabulary before you share it."
        )
    parts = [f"# {_as_text(registered)}", *map(_as_text, paragraphs), "## Methods", _as_text(methods(findings))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _as_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", text)
