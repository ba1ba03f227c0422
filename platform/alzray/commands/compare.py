"""`alzray compare`: studies on the same subjects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError
from alzray.basics.files import read_json
from alzray.evaluation.intervals import auc_difference, estimates
from alzray.evaluation.pairing import by_subject, have_same_folds, labels_agree, share_rows
from alzray.report.wording import interval
from alzray.stages.tables import read_predictions
from alzray.store.addresses import as_given, local, refreshed
from alzray.study.folder import read_state
from alzray.study.spec import BEST


def compare(folders: Sequence[str | Path]) -> pd.DataFrame:
    """Every model's AUC on the visits that all share, and its paired difference from the first study's `best`."""
    paths = [local(folder) for folder in folders]
    if unfinished := [path for path in paths if not read_state(path).get("finished")]:
        raise InputError(f"{unfinished[0]} does not hold a finished study.")
    if len({tuple(read_json(refreshed(path / "metrics.json"))["classes"]) for path in paths}) > 1:
        raise InputError("these studies have different classes, so their AUCs cannot be compared.")
    studies = {path: read_predictions(path / "predictions.csv") for path in paths}
    for path, models in studies.items():
        if not labels_agree(studies[paths[0]][BEST], models[BEST]):
            raise InputError(f"{path} and {paths[0]} give some visits different labels, so they cannot be compared.")
    if not all(share_rows(studies[paths[0]][BEST], models[BEST]) for models in studies.values()):
        studies = {path: {name: by_subject(own) for name, own in models.items()} for path, models in studies.items()}
    shared = reduce(np.intersect1d, (models[BEST].visits for models in studies.values()))
    if not len(shared):
        raise InputError("these studies tested no visit in common. They must use the same rows of a cohort.")
    reference = studies[paths[0]][BEST].among(shared)
    rows = []
    for path, models in studies.items():
        own = models[BEST].among(shared)
        if not have_same_folds(own, reference):
            raise InputError(
                f"{path} has other folds than {paths[0]}. "
                "Run it with `evaluation.fold_table` set to that study's folds.csv."
            )
        for name, whole in models.items():
            if len(found := whole.among(shared)):
                difference = (
                    "reference"
                    if (path, name) == (paths[0], BEST)
                    else interval(auc_difference(found, reference), True)
                )
                rows.append([as_given(path), name, len(found), interval(estimates(found)["auc"]), difference])
    return pd.DataFrame(rows, columns=["Study", "Model", "Visits", "AUC", "Difference"])
