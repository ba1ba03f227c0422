"""The report's tables of held-out results."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.cohort.splits import FINAL
from alzray.display.blocks import Block
from alzray.display.words import interval
from alzray.evaluation.intervals import estimates, is_above
from alzray.models.catalogue import BEST
from alzray.report.verdict import against_controls
from alzray.stages.controls import SHUFFLED, control_meanings
from alzray.stages.results import Findings
from alzray.targets.contract import HeldOut
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import undefined

_LEAST_SUBJECTS_PER_STRATUM = 3


def result_blocks(findings: Findings) -> Iterator[Block]:
    yield _leaderboard(findings)
    yield _controls(findings)
    yield _against_controls(findings)
    yield from _against_baselines(findings)
    yield from _stacks(findings)
    yield from _grids(findings)
    yield from _subgroups(findings)
    predictions = {name: findings.scores.models[name] for name in findings.headline_models}
    held_out = HeldOut(predictions, findings.metrics, findings.plan.study.evaluation.prevalence)
    yield from findings.plan.target.report_blocks(held_out)


def _leaderboard(findings: Findings) -> Block:
    target = findings.plan.target
    rows = []
    for name in findings.headline_models:
        own = findings.metrics["models"][name]
        rows.append({"Model": name} | {title: interval(own[key]) for key, title in target.metric_titles.items()})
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


def _subgroups(findings: Findings) -> Iterator[Block]:
    target = findings.plan.target
    best = findings.scores.models[BEST]
    rows = []
    for title, is_member in _groups(findings, best).items():
        part = best.where(is_member)
        sizes = [len(set(part.subjects[part.strata == stratum])) for stratum in np.unique(best.strata)]
        own = estimates(part) if min(sizes) >= _LEAST_SUBJECTS_PER_STRATUM else None
        row = {"Group": title, "Subjects": len(set(part.subjects))}
        for key in (target.score.key, *target.subgroup_metrics):
            row[target.metric_titles[key]] = interval(own[key]) if own else "too few"
        rows.append(row)
    if rows:
        yield Block("Subgroups of best", pd.DataFrame(rows))


def _groups(findings: Findings, predictions: Predictions) -> dict[str, np.ndarray]:
    table = findings.plan.cohort.table
    groups: dict[str, np.ndarray] = {}
    for role, column in findings.plan.study.covariates.columns().items():
        if role == "age":
            age = table.numbers(column)[predictions.visits]
            median = np.nanmedian(age)
            groups |= {f"age under {median:g}": age < median, f"age {median:g} and over": age >= median}
        else:
            cells = table.categories(column)[predictions.visits]
            groups |= {f"{role} {level}": cells == level for level in sorted(set(cells) - {""})}
    return groups
