"""The report's tables of held-out results."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.cohort.splits import FINAL
from alzray.display.blocks import Block
from alzray.display.words import interval
from alzray.evaluation.intervals import is_above
from alzray.models.catalogue import BEST
from alzray.report.subgroups import subgroup_blocks
from alzray.report.verdict import against_controls
from alzray.stages.controls import SHUFFLED, control_meanings
from alzray.stages.results import Findings
from alzray.targets.contract import HeldOut
from alzray.targets.resampling import undefined


def result_blocks(findings: Findings) -> Iterator[Block]:
    yield _leaderboard(findings)
    yield _controls(findings)
    yield _against_controls(findings)
    yield from _against_reference(findings)
    yield from _against_baselines(findings)
    yield from _stacks(findings)
    yield from _grids(findings)
    plan = findings.plan
    yield from subgroup_blocks(BEST, findings.scores.models[BEST], plan.study.covariates.values(plan.cohort.table))
    predictions = {name: findings.scores.models[name] for name in findings.headline_models}
    held_out = HeldOut(predictions, findings.metrics, findings.plan.study.evaluation.prevalence)
    yield from findings.plan.target.report_blocks(held_out)


def _leaderboard(findings: Findings) -> Block:
    target = findings.plan.target
    rows = []
    for name in findings.headline_models:
        own = findings.metrics["models"][name]
        rows.append({"Model": name} | {target.metric_titles[key]: interval(own[key]) for key in target.leading_metrics})
    chosen = [str(outcome.chose) for split, outcome in findings.outcomes[BEST].items() if split != FINAL]
    note = (
        f"With 95% intervals. best is the model with the highest inner {target.score.title} in each outer fold: "
        f"{', '.join(chosen)}."
    )
    return Block("Leaderboard", pd.DataFrame(rows), note)


def _controls(findings: Findings) -> Block:
    score = findings.plan.target.score
    meanings = control_meanings(findings.plan)
    rows = [[name, meanings[name], interval(own[score.key])] for name, own in findings.metrics["controls"].items()]
    rows += [[name, f"not run: {reason}", ""] for name, reason in findings.metrics["skipped_controls"].items()]
    note = "A control that sees a part of an input can carry real disease, so it informs and does not gate a promotion."
    return Block("Controls", pd.DataFrame(rows, columns=["Control", "Sees", score.title]), note)


def _against_controls(findings: Findings) -> Block:
    rows = []
    for name in findings.headline_models:
        comparison = findings.metrics["comparisons"][name]
        row = {"Model": name}
        for control, difference in comparison["controls"].items():
            row[f"Over {control}"] = interval(difference, signed=True)
        row["Permutation p"] = f"{comparison['controls'][SHUFFLED].get('p_value', np.nan):.3f}"
        row["Adds to demographics"] = interval(comparison.get("adds_to_demographics", undefined()), signed=True)
        row["Verdict"] = against_controls(comparison)
        rows.append(row)
    note = f"Paired differences in {findings.plan.target.score.title}, on the visits that both predicted."
    return Block("Against the controls", pd.DataFrame(rows), note)


def _against_reference(findings: Findings) -> Iterator[Block]:
    reference = findings.plan.study.reference
    rows = []
    for name in findings.headline_models:
        comparison = findings.metrics["comparisons"][name]
        if "reference" in comparison:
            rows.append([name, *(interval(comparison[key], signed=True) for key in ("reference", "adds_to_reference"))])
    if rows:
        note = (
            f"Paired differences in {findings.plan.target.score.title}: of each model in place of {reference}, and of "
            f"a stack of the two over {reference} alone."
        )
        yield Block(f"Against {reference}", pd.DataFrame(rows, columns=["Model", "In its place", "Added to it"]), note)


def _against_baselines(findings: Findings) -> Iterator[Block]:
    target = findings.plan.target
    rows = []
    for baseline, own in findings.metrics["baselines"].items():
        meaning = findings.plan.baselines[baseline].meaning
        row = {"Baseline": baseline, "Sees": meaning, target.score.title: interval(own[target.score.key])}
        for name in findings.headline_models:
            difference = findings.metrics["comparisons"][name]["baselines"][baseline]
            row[f"{name} over it"] = interval(difference, signed=True)
        rows.append(row)
    if rows:
        note = (
            f"Each baseline is the family {target.control_family} at its defaults, in the same folds. The differences "
            "are paired, on the visits that both predicted."
        )
        yield Block("Against morphometry", pd.DataFrame(rows), note)


def _stacks(findings: Findings) -> Iterator[Block]:
    rows = []
    for name in findings.headline_models:
        gain = findings.metrics["comparisons"][name].get("best_member")
        if gain:
            rows.append([name, gain["name"], interval(gain, signed=True), "yes" if is_above(gain, 0) else "not shown"])
    if rows:
        columns = ["Stack", "Member", f"Difference in {findings.plan.target.score.title}", "Beats it"]
        yield Block("Does a stack beat its best member?", pd.DataFrame(rows, columns=columns))


def _grids(findings: Findings) -> Iterator[Block]:
    models = findings.plan.study.models
    for name, chooser in models.items():
        if chooser.family == BEST and all(models[member].cell for member in chooser.members):
            note = (
                f"Held-out {findings.plan.target.score.title} of every cell. The highest of many flatters itself: "
                f"report the leaderboard's row for {name}, whose cell is chosen inside each fold."
            )
            yield Block(f"Grid of {name}", _grid_table(findings, chooser.members), note)


def _grid_table(findings: Findings, cells: tuple[str, ...]) -> pd.DataFrame:
    metrics = findings.metrics
    models = findings.plan.study.models
    score = findings.plan.target.score
    rows = []
    for cell in cells:
        row = models[cell].cell | {score.title: interval(metrics["models"][cell][score.key])}
        for stage, own in metrics.get("stages", {}).get(cell, {}).items():
            row[f"{score.title} of {stage}"] = interval(own[score.key])
        rows.append(row)
    table = pd.DataFrame(rows)
    axes = list(models[cells[0]].cell)
    if len(axes) == 1 or "stages" in metrics:
        return table
    # With one figure per cell, the shortest axis can run across.
    across = min(axes, key=lambda axis: table[axis].nunique())
    down = [axis for axis in axes if axis != across]
    pivoted = table.pivot_table(score.title, down, across, aggfunc="first", sort=False)
    return pivoted.add_prefix(f"{across}: ").reset_index()
