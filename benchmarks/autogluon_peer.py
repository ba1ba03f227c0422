"""AutoGluon's default fit on the folds of a table, in its own environment. Prints its results as JSON."""

from __future__ import annotations

import json
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold


def main(file: str, seed: int) -> None:
    frame = pd.read_csv(file)
    aucs, refitted_aucs = [], []
    refit_s = 0.0
    table = frame.drop(columns=["subject", "fold"])
    for fold in sorted(set(frame["fold"])):
        train, test = frame[frame["fold"] != fold], table[frame["fold"] == fold]
        # It is told the subjects through the fifth that it would otherwise hold out at random.
        splitter = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
        fitted, held = (
            table.loc[train.index[p]] for p in next(splitter.split(train, train["label"], train["subject"]))
        )
        with tempfile.TemporaryDirectory() as folder:
            predictor = TabularPredictor("label", eval_metric="roc_auc", path=folder, verbosity=0).fit(fitted, held)
            aucs.append(auc(predictor, test, frame))
            started = time.perf_counter()
            predictor.refit_full("best")  # on the validation fifth too, as alzray's refit is
            refitted_aucs.append(auc(predictor, test, frame))
            refit_s += time.perf_counter() - started
    print(json.dumps({"auc": np.mean(aucs), "refitted_auc": np.mean(refitted_aucs), "refit_s": refit_s}))


def auc(predictor: TabularPredictor, test: pd.DataFrame, frame: pd.DataFrame) -> float:
    """Each subject counts once, as in alzray."""
    weights = 1 / frame.groupby("subject")["subject"].transform("size")[test.index]
    return roc_auc_score(test["label"], predictor.predict_proba(test, as_multiclass=False), sample_weight=weights)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
