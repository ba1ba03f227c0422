"""The table that ends a run."""

from __future__ import annotations

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from alzray.display.words import interval
from alzray.models.catalogue import BEST
from alzray.report.verdict import against_controls
from alzray.stages.results import Result
from alzray.targets.catalogue import summarised_target

_LOG_WIDTH = 160


def print_table(frame: pd.DataFrame) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for column in frame.columns:
        table.add_column(column, overflow="fold")
    for row in frame.astype(str).itertuples(index=False):
        table.add_row(*row)
    width = None if Console().is_terminal else _LOG_WIDTH
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def print_result(result: Result) -> None:
    report = result.place / "report.html"
    if result.tasks:
        for task, part in result.tasks.items():
            print(f"\nTask {task}")
            print_result(part)
        print(f"\nAll tasks: {report}")
        return
    print_table(_leaderboard(result))
    print("\n".join(result.verdict))
    _, name, version = result.models[BEST].split("/")
    print(f"\nReport:   {report}")
    print("Runs:     alzray ui")
    print(f"Predict:  alzray predict {result.models[BEST]} COHORT --out predicted.csv")
    print(f"Promote:  alzray promote {name} {version}")


def _leaderboard(result: Result) -> pd.DataFrame:
    target = summarised_target(result.metrics)
    score_column = f"{target.score.title} (95% interval)"
    rows = []
    for name in result.models:
        estimates = result.metrics["models"][name]
        comparison = result.metrics["comparisons"][name]
        row = {"Model": name, score_column: interval(estimates[target.score.key])}
        for key in target.brief_metrics:
            value = estimates[key]["value"]
            row[target.metric_titles[key]] = "undefined" if value is None else f"{value:.3f}"
        added = comparison.get("adds_to_demographics")
        row["Adds to demographics"] = interval(added, signed=True) if added else ""
        row["Controls"] = against_controls(comparison)
        rows.append(row)
    for name, estimates in result.metrics["controls"].items():
        rows.append({"Model": f"control: {name}", score_column: interval(estimates[target.score.key])})
    for name, estimates in result.metrics["baselines"].items():
        rows.append({"Model": f"baseline: {name}", score_column: interval(estimates[target.score.key])})
    return pd.DataFrame(rows).fillna("")
