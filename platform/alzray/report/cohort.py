"""The report's account of who was studied."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.report.drawing import bar_figure
from alzray.report.pages import Block
from alzray.stages.results import Findings


def cohort_blocks(findings: Findings) -> Iterator[Block]:
    cohort, covariates = findings.plan.cohort, findings.plan.study.covariates
    groups = [cohort.labels == at for at in range(len(cohort.classes))]
    rows = {"Subjects": [str(len(set(cohort.subjects[g]))) for g in groups], "Visits": [str(g.sum()) for g in groups]}
    if covariates.age:
        age = pd.Series(cohort.table.numbers(covariates.age))
        rows["Age, mean (SD)"] = [f"{age[g].mean():.1f} ({age[g].std():.1f})" for g in groups]
    for role, column in (("Sex", covariates.sex), ("Site", covariates.site)):
        values = cohort.table.categories(column) if column else np.array([])
        for level, _ in Counter(values).most_common(12):
            rows[f"{role} {level or 'missing'}"] = [
                f"{(values[g] == level).sum()} ({(values[g] == level).mean():.0%})" for g in groups
            ]
    for name in findings.prepared.visits.inputs.keys() & findings.plan.inputs.keys():
        if not (has := findings.prepared.visits.has(name)).all() and "@" not in name:
            rows[f"Visits with {name}"] = [str(has[g].sum()) for g in groups]
    table = pd.DataFrame([[title, *cells] for title, cells in rows.items()], columns=["", *cohort.classes])
    yield Block("Cohort", table, "A subject whose class changes counts in each.")
    counts = {"Rows in the cohort": float(len(cohort) + len(cohort.excluded))}
    counts |= {f"left out: {reason}": n for reason, n in Counter(e.reason for e in cohort.excluded).most_common(8)}
    counts["Visits analysed"] = len(cohort)
    counts |= {
        f"unusable file: {name}": n for name, n in Counter(e.input for e in findings.excluded if e.input).most_common(8)
    }
    figure = bar_figure(counts, "Rows")
    figure.axes[0].bar_label(figure.axes[0].containers[0], padding=3)  # type: ignore[arg-type]
    yield Block("Exclusions", figure, "excluded.csv lists each row with its reason.")
    yield from _exclusions_by_class(findings)


def _exclusions_by_class(findings: Findings) -> Iterator[Block]:
    rows = [
        {"Input": name} | {title: f"{count['excluded']} of {count['of']}" for title, count in by_class.items()}
        for name, by_class in findings.scores.metrics["exclusions"].items()
    ]
    if rows:
        note = (
            "Files that were unusable or failed quality control. Losing patients faster than controls biases a study."
        )
        yield Block("Exclusions by class", pd.DataFrame(rows), note)
