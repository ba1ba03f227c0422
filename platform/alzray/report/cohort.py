"""The report's account of who was studied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.display.blocks import Block
from alzray.display.drawing import bar_figure
from alzray.stages.results import Findings

_MOST_LEVELS = 12
_MOST_REASONS = 8


def cohort_blocks(findings: Findings) -> Iterator[Block]:
    yield _characteristics(findings)
    yield _exclusions(findings)
    if findings.inputs.losses:
        yield _losses(findings)


def _characteristics(findings: Findings) -> Block:
    cohort = findings.plan.cohort
    covariates = findings.plan.study.covariates
    groups = list(cohort.by_stratum().values())
    rows = {
        "Subjects": [str(len(set(cohort.subjects[group]))) for group in groups],
        "Visits": [str(group.sum()) for group in groups],
    }
    by_group = [cohort.target.characteristics(cohort.labels[group]) for group in groups]
    rows |= {title: [own[title] for own in by_group] for title in by_group[0]}
    for role, values in covariates.values(cohort.table).items():
        title = role[0].upper() + role[1:]
        if findings.plan.study.is_outcome(covariates.columns()[role]):
            continue
        if values.dtype != object:
            amounts = pd.Series(values)
            rows[f"{title}, mean (SD)"] = [f"{amounts[own].mean():.3g} ({amounts[own].std():.2g})" for own in groups]
            continue
        for level, _ in Counter(values).most_common(_MOST_LEVELS):
            rows[f"{title} {level or 'missing'}"] = [_count_and_share(values[group] == level) for group in groups]
    for name in findings.plan.inputs:
        has_input = findings.inputs.prepared.visits.has(name)
        is_grid_cell = "@" in name
        if not has_input.all() and not is_grid_cell:
            rows[f"Visits with {name}"] = [str(has_input[group].sum()) for group in groups]
    target = cohort.target
    table = pd.DataFrame([[title, *cells] for title, cells in rows.items()], columns=["", *target.stratum_names])
    note = f"A subject whose {target.stratum_word} changes counts in each." if len(groups) > 1 else ""
    return Block("Cohort", table, " ".join([note, *(f"{line}." for line in cohort.notes)]).strip())


def _count_and_share(is_counted: np.ndarray) -> str:
    return f"{is_counted.sum()} ({is_counted.mean():.0%})"


def _exclusions(findings: Findings) -> Block:
    cohort = findings.plan.cohort
    rows_left_out = Counter(exclusion.reason for exclusion in cohort.excluded)
    files_lost = Counter(exclusion.input for exclusion in findings.inputs.excluded if exclusion.input)
    counts: dict[str, float] = {
        "Rows in the cohort": len(cohort) + len(cohort.excluded),
        **{f"left out: {reason}": count for reason, count in rows_left_out.most_common(_MOST_REASONS)},
        "Visits analysed": len(cohort),
        **{f"unusable file: {name}": count for name, count in files_lost.most_common(_MOST_REASONS)},
    }
    figure = bar_figure(counts, "Rows", with_values=True)
    return Block("Exclusions", figure, "excluded.csv lists each row with its reason.")


def _losses(findings: Findings) -> Block:
    rows = []
    for name, losses in findings.inputs.losses.items():
        rows.append(
            {"Input": name} | {title: f"{count['excluded']} of {count['of']}" for title, count in losses.items()}
        )
    note = "Files that were unusable or failed quality control. Losing patients faster than controls biases a study."
    return Block(f"Exclusions by {findings.plan.target.stratum_word}", pd.DataFrame(rows), note)
