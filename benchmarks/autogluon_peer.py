"""AutoGluon's default fit on the folds of a table, in its own environment. Prints its AUC and seconds as JSON."""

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
    frame, aucs, started = pd.read_csv(file), [], time.perf_counter()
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
            aucs.append(roc_auc_score(test["label"], predictor.predict_proba(test, as_multiclass=False)))
            models = predictor.model_names()
    print(json.dumps({"auc": np.mean(aucs), "seconds": time.perf_counter() - started, "models": models}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
