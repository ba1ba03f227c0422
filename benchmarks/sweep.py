"""A default `auto` study beside AutoGluon and logistic regression, on the same outer folds.

python benchmarks/sweep.py PYTHON_WITH_AUTOGLUON SEEDS [TASK...]
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from tables import TASKS, frame_of, pipeline, study_of

import alzray
from alzray.basics.text import format_yaml
from processes import alzray_command


def logistic_auc(frame: pd.DataFrame, folds: np.ndarray) -> float:
    """Each subject counts once, as in alzray."""
    weights = 1 / frame.groupby("subject")["subject"].transform("size")
    aucs = []
    for fold in np.unique(folds):
        train, test = frame[folds != fold], frame[folds == fold]
        model = pipeline(frame, LogisticRegression(C=0.1, max_iter=500)).fit(train, train["label"])
        aucs.append(roc_auc_score(test["label"], model.predict_proba(test)[:, 1], sample_weight=weights[test.index]))
    return float(np.mean(aucs))


def side_by_side(python: str, task: str, seed: int, folder: Path) -> dict[str, float]:
    frame = frame_of(task)
    study = study_of(frame, folder, seed)
    folds = alzray.check(study)[0].fold_table.loc[frame["subject"], "fold"].to_numpy()
    frame.assign(fold=folds).to_csv(folder / "folds.csv", index=False)
    started = time.perf_counter()
    command = [python, Path(__file__).with_name("autogluon_peer.py"), folder / "folds.csv", str(seed)]
    peer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
    peer_s = time.perf_counter() - started
    (folder / "study.yaml").write_text(format_yaml(study))
    cost = alzray_command("run", folder / "study.yaml", "--out", folder / "out")
    return {
        "alzray": json.loads((folder / "out/metrics.json").read_text())["models"]["auto"]["auc"]["value"],
        "AutoGluon": peer["auc"],
        "refitted": peer["refitted_auc"],
        "logistic": logistic_auc(frame, folds),
        "alzray, s": cost.seconds,
        "AutoGluon, s": peer_s - peer["refit_s"],
        "refitted, s": peer_s,
    }


def main(python: str, seeds: int, tasks: list[str]) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["ALZRAY_HOME"] = home  # keeps these models out of the real registry
        for task in tasks:
            rows = [side_by_side(python, task, seed, Path(tempfile.mkdtemp(dir=home))) for seed in range(seeds)]
            print(task, pd.DataFrame(rows).mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3:] or list(TASKS))
