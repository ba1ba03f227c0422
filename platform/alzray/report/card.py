"""The model card that a registered version carries. It holds no participant's data."""

from __future__ import annotations

import re

from alzray.report.methods import methods
from alzray.report.wording import DISCLAIMER, METRIC_NAMES, cautions, interval, verdict
from alzray.stages.results import Findings


def model_card(findings: Findings, model: str, registered: str, holds_training_rows: bool) -> str:
    metrics, plan = findings.scores.metrics, findings.plan
    outcome = findings.outcomes[model][plan.splits[-1].name]
    shares = zip(plan.cohort.classes, outcome.head.thresholds, strict=True)
    paragraphs = [
        DISCLAIMER,
        " ".join([verdict(metrics, model), *cautions(metrics, model)]),
        "; ".join(f"{title} {interval(metrics['models'][model][key])}" for key, title in METRIC_NAMES.items()) + ".",
        f"It calls the class whose probability is highest relative to: {', '.join(f'{c} {t:.3f}' for c, t in shares)}. "
        "Probabilities are calibrated to the training cohort, and do not carry over to another prevalence.",
        *([f"It is the study's model {outcome.chose}."] if outcome.chose else []),
        *(
            ["It holds training rows by nature. Share it only as you would share the data."]
            if holds_training_rows
            else []
        ),
    ]
    plain = [re.sub(r"([\\`*_<>\[\]#!|])", r"\\\1", text) for text in (registered, *paragraphs, methods(findings))]
    return "\n\n".join([f"# {plain[0]}", *plain[1:-1], "## Methods", plain[-1]]) + "\n"
