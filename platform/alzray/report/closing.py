"""The table that ends a run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from alzray.report.wording import against_controls, cautions, interval, verdict
from alzray.store.addresses import as_given

if TYPE_CHECKING:
    from alzray.stages.results import Result

_LOG_WIDTH = 160


def print_table(frame: pd.DataFrame) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for column in frame.columns:
        table.add_column(column, overflow="fold")
    for row in frame.astype(str).itertuples(index=False):
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False, width=None if Console().is_terminal else _LOG_WIDTH).print(
        table
    )


def print_result(result: Result) -> None:
    for task, part in result.tasks.items():
        print(f"\nTask {task}")
        print_result(part)
    if result.tasks:
        return print(f"\nAll tasks: {as_given(result.report)}")
    metrics = result.metrics
    rows = []
    for name in result.models:
        found, comparison = metrics["models"][name], metrics["comparisons"][name]
        added = interval(comparison["adds_to_demographics"], True) if "adds_to_demographics" in comparison else ""
        rows.append(
            [
                name,
                interval(found["auc"]),
                f"{found['balanced_accuracy']['value']:.3f}",
                added,
                against_controls(comparison),
            ]
        )
    rows += [[f"control: {name}", interval(found["auc"]), "", "", ""] for name, found in metrics["controls"].items()]
    print_table(
        pd.DataFrame(rows, columns=["Model", "AUC (95% interval)", "Bal. acc.", "Adds to demographics", "Controls"])
    )
    print("\n".join([verdict(metrics, "best"), *cautions(metrics, "best")]))
    _, name, version = result.models["best"].split("/")
    print(f"\nReport:   {as_given(result.report)}")
    print("Runs:     alzray ui")
    print(f"Predict:  alzray predict {result.models['best']} COHORT --out predicted.csv")
    print(f"Promote:  alzray promote {name} {version}")
