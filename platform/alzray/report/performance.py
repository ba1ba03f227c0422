"""The report's tables of held-out results."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.display.blocks import Block
from alzray.display.cells import estimate_cell
from alzray.evaluation.intervals import is_above
from alzray.evaluation.shuffled import SIGNIFICANCE
from alzray.models.catalogue import BEST
from alzray.report.naming import what_it_is
from alzray.report.subgroups import subgroup_blocks
from alzray.stages.controls import GATING, SHUFFLED, TOGETHER, control_meanings
from alzray.stages.results import Findings
from alzray.targets.contract import HeldOut


def result_blocks(findings: Findings) -> Iterator[Block]:
    yield _models(findings)
    yield _shortcuts(findings)
    yield _against_shortcuts(findings)
    yield from _against_reference(findings)
    yield from _against_baselines(findings)
    yield from _stacks(findings)
    yield from _grids(findings)
    plan = findings.plan
    covariates = plan.study.covariates.values(plan.cohort.table)
    # Groups that are cut by the label itself would each seem to be predicted badly.
    by_role = {role: covariates[role] for role in plan.study.demographic_roles}
    yield from subgroup_blocks(findings.distinct_models[0], findings.scores.models[BEST], by_role)
    predictions = {name: findings.scores.models[name] for name in findings.distinct_models}
    held_out = HeldOut(predictions, findings.metrics, findings.plan.study.evaluation.prevalence)
    yield from findings.plan.target.report_blocks(held_out)


def _models(findings: Findings) -> Block:
    target = findings.plan.target
    tested = {name: len(set(findings.scores.models[name].subjects)) for name in findings.distinct_models}
    rows = []
    for name in findings.distinct_models:
        own = findings.metrics["models"][name]
        row: dict[str, object] = {"Model": name}
        row["Is"] = "each fold's own choice" if name == BEST else what_it_is(findings, name)
        if len(set(tested.values())) > 1:
            row["Subjects"] = tested[name]
        rows.append(row | {target.metric_titles[key]: estimate_cell(own[key]) for key in target.leading_metrics})
    note = "On held-out subjects, with 95% intervals."
    if len(rows) > 1:
        note += (
            " Report the first row. It was chosen without a look at the test subjects, and a row that is picked for "
            "its figures here would flatter itself."
        )
    return Block("Models", pd.DataFrame(rows), note)


def _shortcuts(findings: Findings) -> Block:
    metrics, score = findings.metrics, findings.plan.target.score
    meanings = control_meanings(findings.plan)
    rows = []
    for name, own in metrics["controls"].items():
        row = {"Shortcut": name, "Sees": meanings[name], "Required": "yes" if name in GATING else "no"}
        if name == TOGETHER:
            row["Required"] = "of a stack whose members have different visits"
        row[score.title] = estimate_cell(own[score.key])
        rows.append(row)
    note = (
        "A shortcut is a simple model of something that should not be enough to predict from. A model is promoted "
        "only if it beats the required ones. The range of shuffled labels holds 95% of the shuffles."
    )
    if not set(metrics["controls"]) <= set(GATING):
        note += " One that sees a part of an input is not required, since that part can show real disease."
    return Block("Shortcuts", pd.DataFrame(rows), note)


def _against_shortcuts(findings: Findings) -> Block:
    rows = []
    for name in findings.distinct_models:
        comparison = findings.metrics["comparisons"][name]
        row: dict[str, object] = {"Model": name}
        for control, difference in comparison["controls"].items():
            row[f"Over {control.replace('_', ' ')}"] = estimate_cell(difference, signed=True)
        row["Permutation p"] = round(comparison["controls"][SHUFFLED].get("p_value", np.nan), 3)
        if "adds_to_demographics" in comparison:
            row["Added to demographics"] = estimate_cell(comparison["adds_to_demographics"], signed=True)
        lost = [control for control, difference in comparison["controls"].items() if not difference["beaten"]]
        row["Not shown to beat"] = ", ".join(lost).replace("_", " ")  # so that a narrow page can wrap it
        rows.append(row)
    note = (
        f"Paired differences in {findings.plan.target.score.title}. One is beaten if the whole interval is above 0, "
        f"and shuffled labels only with p at most {SIGNIFICANCE} too."
    )
    return Block("Against the shortcuts", pd.DataFrame(rows), note)


def _against_reference(findings: Findings) -> Iterator[Block]:
    reference = findings.plan.study.reference
    rows = []
    for name in findings.distinct_models:
        comparison = findings.metrics["comparisons"][name]
        if "reference" in comparison:
            rows.append(
                [name, *(estimate_cell(comparison[key], signed=True) for key in ("reference", "adds_to_reference"))]
            )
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
        row = {"Baseline": baseline, "Sees": meaning, target.score.title: estimate_cell(own[target.score.key])}
        for name in findings.distinct_models:
            difference = findings.metrics["comparisons"][name]["baselines"][baseline]
            row[f"{name} over it"] = estimate_cell(difference, signed=True)
        rows.append(row)
    if rows:
        note = (
            f"Each baseline is the family {target.control_family} at its defaults, in the same folds. The differences "
            "are paired, on the visits that both predicted."
        )
        yield Block("Against morphometry", pd.DataFrame(rows), note)


def _stacks(findings: Findings) -> Iterator[Block]:
    rows = []
    for name in findings.distinct_models:
        gain = findings.metrics["comparisons"][name].get("best_member")
        if gain:
            rows.append(
                [name, gain["name"], estimate_cell(gain, signed=True), "yes" if is_above(gain, 0) else "not shown"]
            )
    if rows:
        columns = ["Stack", "Member", f"Difference in {findings.plan.target.score.title}", "Beats it"]
        yield Block("Does a stack beat its best member?", pd.DataFrame(rows, columns=columns))


def _grids(findings: Findings) -> Iterator[Block]:
    models = findings.plan.study.models
    target = findings.plan.target
    for name, chooser in models.items():
        if chooser.family != BEST or not all(models[member].cell for member in chooser.members):
            continue
        note = (
            f"Every cell, on held-out subjects. The highest of many flatters itself: report the row for {name} under "
            "Models, whose cell is chosen inside each fold."
        )
        for key in target.grid_metrics:
            title = f"Grid of {name}: {target.metric_titles[key]}"
            yield Block(title, _grid_table(findings, chooser.members, key), note)
            note = ""


def _grid_table(findings: Findings, cells: tuple[str, ...], key: str) -> pd.DataFrame:
    metrics = findings.metrics
    models = findings.plan.study.models
    title = findings.plan.target.metric_titles[key]
    rows = []
    for cell in cells:
        row: dict[str, object] = {**models[cell].cell, title: estimate_cell(metrics["models"][cell][key])}
        for stage, own in metrics.get("stages", {}).get(cell, {}).items():
            row[f"{title} of {stage}"] = estimate_cell(own[key])
        rows.append(row)
    table = pd.DataFrame(rows)
    axes = list(models[cells[0]].cell)
    if len(axes) == 1 or "stages" in metrics:
        return table
    # With one figure per cell, the shortest axis can run across.
    across = min(axes, key=lambda axis: table[axis].nunique())
    down = [axis for axis in axes if axis != across]
    pivoted = table.pivot_table(title, down, across, aggfunc="first", sort=False)
    return pivoted.add_prefix(f"{across}: ").reset_index()
