"""`auto` beside AutoGluon and logistic regression, on the same outer folds, with half AutoGluon's time to search.

python benchmarks/sweep.py PYTHON_WITH_AUTOGLUON [TASK...]
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_score
from tables import TASKS, frame_of, pipeline, study_of

import alzray
from alzray.basics.text import format_yaml
from processes import alzray_command

SEEDS = (0, 1, 2)


def side_by_side(python: str, task: str, seed: int, folder: Path) -> dict[str, float]:
    frame = frame_of(task)
    plan = alzray.check(study_of(frame, folder, seed))[0]
    folds = plan.fold_table.loc[frame["subject"], "fold"].to_numpy()
    frame.assign(fold=folds).to_csv(folder / "folds.csv", index=False)
    started = time.perf_counter()
    command = [python, Path(__file__).with_name("autogluon_peer.py"), folder / "folds.csv", str(seed)]
    peer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    peer_process_s = time.perf_counter() - started
    (folder / "study.yaml").write_text(format_yaml(study_of(frame, folder, seed, time_budget_s=peer["seconds"] / 2)))
    cost = alzray_command("run", folder / "study.yaml", "--out", folder / "out")
    logistic = pipeline(frame, LogisticRegression(C=0.1, max_iter=500))
    print(task, seed, "AutoGluon fitted", *peer["models"])
    return {
        "alzray": json.loads((folder / "out/metrics.json").read_text())["models"]["auto"]["auc"]["value"],
        "AutoGluon": peer["auc"],
        "logistic": cross_val_score(
            logistic, frame, frame["label"], cv=PredefinedSplit(folds), scoring="roc_auc"
        ).mean(),
        "AutoGluon's fits, s": peer["seconds"],
        "its process, s": peer_process_s,
        "alzray's process, s": cost.seconds,
    }


def main(python: str, tasks: list[str]) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["ALZRAY_HOME"] = home  # keeps these models out of the real registry
        for task in tasks:
            table = pd.DataFrame(side_by_side(python, task, seed, Path(tempfile.mkdtemp(dir=home))) for seed in SEEDS)
            table.loc["mean"] = table.mean()
            print(table.round(3).rename_axis(task).to_string(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] or list(TASKS))
