"""The model card that a registered version carries. It holds no participant's data."""

from __future__ import annotations

import re

from alzray.display.words import DISCLAIMER, interval, joined
from alzray.inputs.catalogue import cohort_columns
from alzray.inputs.contract import ComputedInput
from alzray.predictor.predictor import Predictor
from alzray.report.methods import methods
from alzray.report.verdict import summary_of
from alzray.stages.results import Findings

_MARKDOWN = re.compile(r"([\\`*_<>\[\]#!|])")
_MOST_NAMED_COLUMNS = 30


def model_card(
    findings: Findings, model: str, predictor: Predictor, holds_training_rows: bool, holds_words: bool
) -> str:
    summary = summary_of(findings, model)
    cautions = list(summary.cautions)
    if holds_training_rows:
        cautions.append("It holds training rows by nature. Share it only as you would share the data.")
    if holds_words:
        cautions.append(
            "It holds words that several training subjects used. A name that they share, such as "
            "their town's, may be among them. Read its vocabulary before you share it."
        )
    estimates = findings.metrics["models"][model]
    parts = [
        f"# {as_markdown(predictor.bundle.name)}",
        f"**{summary.verdict}.** {DISCLAIMER}",
        *(f"**{heading}.** {as_markdown(text)}" for heading, text in summary.points.items()),
        *(f"**Caution.** {as_markdown(caution)}" for caution in cautions),
        "## How to call it",
        *_use(findings, model, predictor),
        "## Held-out results, with 95% intervals",
        _listed([f"{title}: {interval(estimates[key])}" for key, title in findings.plan.target.metric_titles.items()]),
        "## Methods",
        *(f"**{heading}.** {as_markdown(text)}" for heading, text in methods(findings, only=model).items()),
    ]
    return "\n\n".join(parts) + "\n"


def as_markdown(text: str) -> str:
    """Marks in a user's text are shown as they are."""
    return _MARKDOWN.sub(r"\\\1", text)


def _use(findings: Findings, model: str, predictor: Predictor) -> list[str]:
    target = findings.plan.target
    head = findings.outcomes[model][findings.plan.registered_split].head
    uri = f"models:/{predictor.bundle.name}/VERSION"
    needs = []
    for name, spec in predictor.inputs.items():
        columns = cohort_columns({name: spec})
        named = joined(columns) if len(columns) <= _MOST_NAMED_COLUMNS else f"{len(columns)} columns, as in the schema"
        if set(columns) & set(predictor.file_columns):
            needs.append(f"{named}: the path of the raw file for the {spec.kind} input '{name}'")
        elif columns and isinstance(spec, ComputedInput):
            needs.append(f"{named}: the words themselves, for the {spec.kind} input '{name}'")
        elif columns:
            needs.append(f"{named}: in the units and codes of the training cohort; a cell may be empty")
    if predictor.follows_people:
        needs.append(f"{predictor.bundle.subject}: the person's id. Give their earlier visits too, each as a row")
    return [
        f"```\nalzray predict {uri} new.csv --out predicted.csv\n```",
        f'In Python, use `alzray.load_model("{uri}").predict(table)`. The table has a row for each visit, with:',
        _listed(needs),
        as_markdown(" ".join([f"In the result, {target.result_meanings}", *target.rule_in_full(head)])),
        "`problem` says why a row has no result, `filled` which gaps were filled, and `far_from_training` which "
        "values are unlike any that it learnt from.",
    ]


def _listed(lines: list[str]) -> str:
    return "\n".join(f"- {as_markdown(line)}" for line in lines)
