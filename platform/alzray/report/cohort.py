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
    if covariates.age:
        age = pd.Series(cohort.table.numbers(covariates.age))
        rows["Age, mean (SD)"] = [f"{age[group].mean():.1f} ({age[group].std():.1f})" for group in groups]
    for role, column in (("Sex", covariates.sex), ("Site", covariates.site)):
        if column is None:
            continue
        cells = cohort.table.categories(column)
        for level, _ in Counter(cells).most_common(_MOST_LEVELS):
            rows[f"{role} {level or 'missing'}"] = [_count_and_share(cells[group] == level) for group in groups]
    for name in findings.plan.inputs:
        has_input = findings.inputs.prepared.visits.has(name)
        is_grid_cell = "@" in name
        if not has_input.all() and not is_grid_cell:
            rows[f"Visits with {name}"] = [str(has_input[group].sum()) for group in groups]
    target = cohort.target
    table = pd.DataFrame([[title, *cells] for title, cells in rows.items()], columns=["", *target.stratum_names])
    return Block("Cohort", table, f"A subject whose {target.stratum_word} changes counts in each.")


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
