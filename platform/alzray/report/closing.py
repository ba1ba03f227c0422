"""The table that ends a run."""

from __future__ import annotations

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from alzray.display.words import interval
from alzray.models.catalogue import BEST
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
    first, *cautions = result.verdict
    print("\n\n".join([first, *(f"Caution: {caution}" for caution in cautions)]))
    _, name, version = result.models[BEST].split("/")
    print(f"\nReport:   {report}")
    print("Runs:     alzray ui")
    print(f"Predict:  alzray predict {result.models[BEST]} COHORT --out predicted.csv")
    print(f"Promote:  alzray promote {name} {version}")


def _leaderboard(result: Result) -> pd.DataFrame:
    target = summarised_target(result.metrics)
    score_column = f"{target.score.title} (95% interval)"
    rows = []
    for name in sorted(result.models, key=lambda name: name != BEST):
        estimates = result.metrics["models"][name]
        comparison = result.metrics["comparisons"][name]
        row = {"Model": name, score_column: interval(estimates[target.score.key])}
        for key in target.brief_metrics:
            value = estimates[key]["value"]
            row[target.metric_titles[key]] = "undefined" if value is None else f"{value:.3f}"
        row["Not shown to beat"] = ", ".join(key for key, own in comparison["controls"].items() if not own["beaten"])
        rows.append(row)
    for name, estimates in result.metrics["controls"].items():
        rows.append({"Model": f"shortcut: {name}", score_column: interval(estimates[target.score.key])})
    for name, estimates in result.metrics["baselines"].items():
        rows.append({"Model": f"baseline: {name}", score_column: interval(estimates[target.score.key])})
    return pd.DataFrame(rows).fillna("")
