"""lifelines and scikit-survival on a study's own folds, in their own environment. Prints JSON.

The argument is a table with the columns time, status, fold, our risk at the horizon 5, and then the features.
"""

from __future__ import annotations

import json
import sys

import numpy as np
import pandas as pd
from lifelines import AalenJohansenFitter, CoxPHFitter
from lifelines.utils import concordance_index
from sksurv.metrics import brier_score, cumulative_dynamic_auc
from sksurv.util import Surv

HORIZON = 5


def main(file: str) -> None:
    table = pd.read_csv(file)
    table["event"] = table["status"] == 1
    features = list(table.columns[4:-1])
    by_fold = []
    for fold, test in table.groupby("fold"):
        train = table[table["fold"] != fold]
        medians = train[features].median()
        cox = CoxPHFitter().fit(train[[*features, "time", "event"]].fillna(medians), "time", "event")
        hazards = cox.predict_log_partial_hazard(test[features].fillna(medians))
        outcomes = Surv.from_arrays(test["event"], test["time"])
        by_fold.append(
            {
                "cox_c_index": concordance_index(test["time"], -hazards, test["event"]),
                "c_index": concordance_index(test["time"], -test["risk"], test["event"]),
                "auc_5": cumulative_dynamic_auc(outcomes, outcomes, test["risk"], HORIZON)[0][0],
                "brier_5": brier_score(outcomes, outcomes, 1 - test["risk"], HORIZON)[1][0],
            }
        )
    curve = AalenJohansenFitter(calculate_variance=False, seed=0).fit(table["time"], table["status"], 1)
    incidence = float(np.ravel(curve.cumulative_density_.loc[:HORIZON])[-1])
    print(json.dumps(pd.DataFrame(by_fold).mean().to_dict() | {"incidence_5": incidence}))


if __name__ == "__main__":
    main(sys.argv[1])
