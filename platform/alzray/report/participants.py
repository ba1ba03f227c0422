"""Who was studied and who was left out, in sentences for the methods and in lines for the flow diagram."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from alzray.basics.errors import counted
from alzray.display.words import joined
from alzray.models.catalogue import BEST
from alzray.stages.plan import Plan
from alzray.stages.results import Findings

_MOST_LISTED = 6


def participants(findings: Findings, model: str) -> list[str]:
    plan = findings.plan
    cohort = plan.cohort
    sentences = [f"We analysed {counted(len(cohort), 'visit')} of {counted(len(plan.fold_table), 'subject')}."]
    if cohort.external.any():
        sentences.append(f"Of the subjects, {len(set(cohort.subjects[cohort.external])):,} formed the test cohort.")
    sentences += _selection(plan)
    if cohort.excluded:
        reasons = commonest(_without_cells(exclusion.reason) for exclusion in cohort.excluded)
        sentences.append(f"We left out {counted(len(cohort.excluded), 'row')} ({'; '.join(reasons)}).")
    unusable = {(own.subject, own.row) for own in findings.inputs.excluded if own.input}
    if unusable:
        sentences.append(f"In {counted(len(unusable), 'visit')}, a file was unreadable or failed quality control.")
    lacking = visits_without_inputs(findings, model)
    if lacking:
        sentences.append(f"The final model did without {counted(lacking, 'visit')} that lacked its inputs.")
    return sentences


def visits_without_inputs(findings: Findings, model: str = BEST) -> int:
    """Those from which the registered model neither learnt nor was tested."""
    return int((~findings.outcomes[model][findings.plan.registered_split].covered).sum())


def commonest(reasons: Iterable[str]) -> list[str]:
    """Each with its count, and then the count of the rest."""
    counts = Counter(reasons).most_common()
    lines = [f"{count:,}: {reason}" for reason, count in counts[:_MOST_LISTED]]
    if counts[_MOST_LISTED:]:
        lines.append(f"{sum(count for _, count in counts[_MOST_LISTED:]):,}: other reasons")
    return lines


def _selection(plan: Plan) -> list[str]:
    study = plan.study
    rules = []
    for column, condition in study.filter.items():  # a model's card carries these words, so they hold no ids
        is_unlisted = plan.filters_by_id(column) or len(condition.values) > _MOST_LISTED
        rules.append(f"{column} was {'among those chosen' if is_unlisted else condition.in_words()}")
    sentences = []
    if rules:
        sentences.append(f"A visit was included if {joined(rules)}.")
    if study.baseline_by:
        eligible = "were included and had a label" if rules else "had a label"
        sentences.append(f"Of each subject's visits that {eligible}, only the first by {study.baseline_by} was used.")
    if study.match:
        groups = "In the training cohort, groups" if plan.cohort.external.any() else "Groups"
        sentences.append(f"{groups} were matched for sex, and for age within {study.match.age_within_years:g} years.")
    return sentences


def _without_cells(reason: str) -> str:
    """A reason can go on to quote a participant's cell."""
    return re.sub(r" is '.*", " had a value that the label does not list", reason, flags=re.DOTALL)
