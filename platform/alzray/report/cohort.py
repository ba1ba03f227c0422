"""The report's account of who was studied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from alzray.basics.errors import counted
from alzray.cohort.visits import Columns
from alzray.display.blocks import Block
from alzray.display.cells import Cell, mean_cell, share_cell
from alzray.display.drawing import flow_figure
from alzray.display.words import capitalised
from alzray.report.methods import test_scheme
from alzray.report.participants import commonest, visits_without_inputs
from alzray.stages.results import Findings
from alzray.tables.table import normal_name

_MOST_LEVELS = 12
_MOST_COLUMNS = 30
_MOST_REASONS = 6


def cohort_blocks(findings: Findings) -> Iterator[Block]:
    external = findings.plan.cohort.external
    yield _flow(findings)
    if external.any():
        yield _characteristics(findings, "The training cohort", ~external)
        yield _characteristics(findings, "The test cohort", external)
    else:
        yield _characteristics(findings, "Who was studied", ~external)
    if findings.plan.study.evaluation.test.fraction:
        is_locked_away = np.isin(np.arange(len(external)), findings.plan.splits[0].test)
        yield _characteristics(findings, "Those who were locked away for the test", is_locked_away)
    if findings.inputs.losses:
        yield _losses(findings)


def _characteristics(findings: Findings, title: str, is_included: np.ndarray) -> Block:
    cohort = findings.plan.cohort
    target = cohort.target
    groups = [(name, own & is_included) for name, own in cohort.by_stratum().items()]
    subjects_by_stratum = sum(len(set(cohort.subjects[own])) for _, own in groups)
    if len(groups) > 1:
        groups.append(("All", is_included))
    columns = [_described(findings, own) for _, own in groups]
    rows = [[row, *(column.get(row, "") for column in columns)] for row in columns[-1]]

    notes = [f"{line}." for line in cohort.notes]
    subjects = len(set(cohort.subjects[is_included]))
    if is_included.sum() > subjects:
        notes.append("Means and counts are of visits.")
    if subjects_by_stratum > subjects:
        notes.append(f"A subject whose {target.stratum_word} changes counts in each, and once under All.")
    if len(_columns(findings)) > _MOST_COLUMNS:
        notes.append(f"Only the first {_MOST_COLUMNS} columns are shown. The command alzray features writes them all.")
    return Block(title, pd.DataFrame(rows, columns=["", *(name for name, _ in groups)]), " ".join(notes))


def _described(findings: Findings, is_member: np.ndarray) -> dict[str, Cell | int]:
    cohort = findings.plan.cohort
    rows: dict[str, Cell | int] = {"Subjects": len(set(cohort.subjects[is_member])), "Visits": int(is_member.sum())}
    rows |= cohort.target.characteristics(cohort.labels[is_member])
    for name, values in list(_columns(findings).items())[:_MOST_COLUMNS]:
        if values.dtype == object:
            is_blank = values == ""
            for level, _ in Counter(values[~is_blank]).most_common(_MOST_LEVELS):
                rows[f"{name}: {level}"] = share_cell(values[is_member] == level)
        else:
            is_blank = np.isnan(values)
            rows[f"{name}, mean (SD)"] = mean_cell(values[is_member])
        if is_blank.any():
            rows[f"{name}: blank"] = share_cell(is_blank[is_member])
    visits = findings.inputs.prepared.visits
    for name in findings.plan.model_inputs:
        if "@" not in name and not isinstance(visits.inputs[name], Columns):
            rows[f"With a usable {name}"] = share_cell(visits.has(name)[is_member])
    return rows


def _columns(findings: Findings) -> Mapping[str, np.ndarray]:
    """The covariates, and then the other columns of the table inputs."""
    study = findings.plan.study
    named = study.covariates.columns()
    covariates = study.covariates.values(findings.plan.cohort.table)
    columns = {capitalised(role): values for role, values in covariates.items() if not study.is_outcome(named[role])}
    shown = set(map(normal_name, named.values()))
    for values in findings.inputs.prepared.visits.inputs.values():
        if isinstance(values, Columns):
            columns |= {name: values[name] for name in values.filled() if normal_name(name) not in shown}
    return columns


def _flow(findings: Findings) -> Block:
    plan = findings.plan
    cohort = plan.cohort
    left_out = commonest(exclusion.reason for exclusion in cohort.excluded)
    lost = {(own.input.partition("@")[0], own.subject, own.row) for own in findings.inputs.excluded if own.input}
    files_lost = Counter(name for name, _, _ in sorted(lost))  # a grid's cells lose the same files
    unused = [f"{count:,} of {name}" for name, count in files_lost.most_common(_MOST_REASONS)]
    if unused:
        unused.insert(0, "Unusable files")
    lacking = visits_without_inputs(findings)
    if lacking:
        unused.append(f"Without the final model's inputs: {counted(lacking, 'visit')}")
    tested = findings.scores.models[findings.distinct_models[0]]
    steps = [
        (counted(len(cohort) + len(cohort.excluded), "row"), ["Left out", *left_out] if left_out else []),
        (
            f"{counted(len(cohort), 'visit')} of {counted(len(plan.fold_table), 'subject')}",
            unused,
        ),
        (
            f"{counted(len(set(tested.visits)), 'visit')} of {counted(len(set(tested.subjects)), 'subject')} "
            f"tested, {test_scheme(plan)}",
            [],
        ),
    ]
    note = "excluded.csv lists each row with its reason." if findings.inputs.excluded else "No row or file was lost."
    return Block("From rows to tested subjects", flow_figure(steps), note)


def _losses(findings: Findings) -> Block:
    rows = []
    for name, losses in findings.inputs.losses.items():
        row: dict[str, object] = {"Input": name}
        for title, count in losses.items():
            row[title] = Cell(f"{count['excluded']} of {count['of']}", count["excluded"], {"of": count["of"]})
        rows.append(row)
    note = "Files that were unusable or failed quality control. Losing the ill faster than the healthy biases a study."
    return Block(f"Exclusions by {findings.plan.target.stratum_word}", pd.DataFrame(rows), note)
