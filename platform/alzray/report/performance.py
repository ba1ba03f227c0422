"""The report's tables of held-out results."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzray.cohort.splits import FINAL
from alzray.evaluation.intervals import estimates
from alzray.report.pages import Block
from alzray.report.wording import CONTROL_MEANINGS, METRIC_NAMES, against_controls, interval
from alzray.stages.results import Findings
from alzray.study.spec import BEST

_LEAST_SUBJECTS_PER_CLASS = 3


def result_blocks(findings: Findings) -> Iterator[Block]:
    metrics, names = findings.scores.metrics, findings.headline_models
    comparisons = metrics["comparisons"]
    rows = [[name, *(interval(metrics["models"][name][key]) for key in METRIC_NAMES)] for name in names]
    chosen = [outcome.chose for split, outcome in findings.outcomes[BEST].items() if split != FINAL]
    note = (
        "With 95% intervals. best is the model with the highest inner AUC in each outer fold: "
        f"{', '.join(map(str, chosen))}."
    )
    yield Block("Leaderboard", pd.DataFrame(rows, columns=["Model", *METRIC_NAMES.values()]), note)
    rows = [
        [name, CONTROL_MEANINGS[name.partition("-")[0]], interval(c["auc"])] for name, c in metrics["controls"].items()
    ]
    rows += [[name, f"not run: {reason}", ""] for name, reason in metrics["skipped_controls"].items()]
    note = "Silence and the brain's outline can carry real disease, so they inform and do not gate a promotion."
    yield Block("Controls", pd.DataFrame(rows, columns=["Control", "Sees", "AUC"]), note)
    table = pd.DataFrame(
        {"Model": name}
        | {
            f"Over {control}": interval(difference, True)
            for control, difference in comparisons[name]["controls"].items()
        }
        | {"Permutation p": f"{comparisons[name]['controls']['shuffled'].get('p_value', np.nan):.3f}"}
        | {"Adds to demographics": interval(comparisons[name].get("adds_to_demographics", {"value": None}), True)}
        | {"Verdict": against_controls(comparisons[name])}
        for name in names
    )
    yield Block("Against the controls", table, "Paired differences in AUC, on the visits that both predicted.")
    if stacks := {name: comparisons[name]["best_member"] for name in names if "best_member" in comparisons[name]}:
        rows = [
            [name, d["name"], interval(d, True), "yes" if (d["low"] or 0) > 0 else "not shown"]
            for name, d in stacks.items()
        ]
        yield Block(
            "Does a stack beat its best member?",
            pd.DataFrame(rows, columns=["Stack", "Member", "Difference in AUC", "Beats it"]),
        )
    if "stages" in metrics:
        keys = ("auc", "accuracy", "sensitivity", "specificity")
        rows = [
            [name, stage, *(interval(found[key]) for key in keys)]
            for name in names
            for stage, found in metrics["stages"][name].items()
        ]
        note = (
            f"Stage 1 tells {metrics['classes'][0]} from the rest. Stage 2 tells the rest apart, "
            "among visits that truly belong to it. The leaderboard has the whole cascade."
        )
        yield Block(
            "By stage", pd.DataFrame(rows, columns=["Model", "Stage", *(METRIC_NAMES[key] for key in keys)]), note
        )
    yield from _grids(findings)
    yield _predictive_values(findings)
    yield from _subgroups(findings)


def _grids(findings: Findings) -> Iterator[Block]:
    models = findings.plan.study.models
    for name, chooser in models.items():
        if chooser.family == BEST and all(models[member].cell for member in chooser.members):
            metrics, axes = findings.scores.metrics, list(models[chooser.members[0]].cell)
            table = pd.DataFrame(
                models[member].cell
                | {"AUC": interval(metrics["models"][member]["auc"])}
                | {
                    f"AUC of {stage}": interval(found["auc"])
                    for stage, found in metrics.get("stages", {}).get(member, {}).items()
                }
                for member in chooser.members
            )
            if len(axes) > 1 and "stages" not in metrics:
                across = min(axes, key=lambda axis: table[axis].nunique())
                down = [axis for axis in axes if axis != across]
                table = (
                    table.pivot_table("AUC", down, across, aggfunc="first", sort=False)
                    .add_prefix(f"{across}: ")
                    .reset_index()
                )
            note = (
                "Held-out AUC of every cell. The highest of many flatters itself: "
                f"report the leaderboard's row for {name}, whose cell is chosen inside each fold."
            )
            yield Block(f"Grid of {name}", table, note)


def _predictive_values(findings: Findings) -> Block:
    metrics, prevalence = findings.scores.metrics, findings.plan.study.evaluation.prevalence
    rows = []
    for name in findings.headline_models:
        found = metrics["stages"][name]["stage1"] if "stages" in metrics else metrics["models"][name]
        values = {
            end: _predictive(found["sensitivity"][end], found["specificity"][end], prevalence)
            for end in ("value", "low", "high")
        }
        rows.append([name, *(interval({end: pair[side] for end, pair in values.items()}) for side in (0, 1))])
    note = (
        f"If {prevalence:.0%} of those tested were not {metrics['classes'][0]}. "
        "The ranges pair the ends of the intervals of sensitivity and specificity."
    )
    return Block(
        f"Predictive values at {prevalence:.0%} prevalence",
        pd.DataFrame(rows, columns=["Model", "Positive", "Negative"]),
        note,
    )


def _predictive(
    sensitivity: float | None, specificity: float | None, prevalence: float
) -> tuple[float | None, float | None]:
    if sensitivity is None or specificity is None:
        return None, None
    found, cleared = sensitivity * prevalence, specificity * (1 - prevalence)
    positives = found + 1 - prevalence - cleared
    return found / max(positives, 1e-12), cleared / max(1 - positives, 1e-12)


def _subgroups(findings: Findings) -> Iterator[Block]:
    table, best = findings.plan.cohort.table, findings.scores.predictions[BEST]
    groups: dict[str, np.ndarray] = {}
    for role, column in findings.plan.study.covariates.columns().items():
        if role == "age":
            age = table.numbers(column)[best.visits]
            median = np.nanmedian(age)
            groups |= {f"age under {median:g}": age < median, f"age {median:g} and over": age >= median}
        else:
            values = table.categories(column)[best.visits]
            groups |= {f"{role} {level}": values == level for level in sorted(set(values) - {""})}
    rows = []
    for title, members in groups.items():
        part, keys = best.where(members), ("auc", "sensitivity", "specificity")
        enough = all(
            len(set(part.subjects[part.labels == c])) >= _LEAST_SUBJECTS_PER_CLASS for c in np.unique(best.labels)
        )
        found = estimates(part) if enough else None
        rows.append([title, len(set(part.subjects)), *(interval(found[key]) if found else "too few" for key in keys)])
    if rows:
        yield Block(
            "Subgroups of best", pd.DataFrame(rows, columns=["Group", "Subjects", "AUC", "Sensitivity", "Specificity"])
        )
