"""The Paquid jobs beside lifelines' Cox model on the same folds, and our metrics beside the peers' of our risks.

The arguments are a Python that has lifelines and scikit-survival, and a folder for the studies. scikit-survival knows
no competing events, so its AUC and Brier score equal ours only where there are none.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
from real_data import data

import alzray

JOBS = Path(__file__).parents[1] / "jobs"
STATUS = {"censored": 0, "event": 1, "competing": 2}
VISIT_COLUMNS = ["age", "male", "CEP", "MMSE", "BVRT", "IST", "HIER", "CESD"]


def beside_peers(python: str, study: Path, cohort: Path, columns: list[str]) -> None:
    tested = pd.read_csv(study / "predictions.csv").query("model == 'table'").set_index("row")
    table = tested.assign(status=tested["status"].map(STATUS), risk=tested["risk_5"])[
        ["time", "status", "fold", "risk"]
    ]
    file = study.parent / "for-the-peers.csv"
    table.join(pd.read_csv(cohort)[columns]).to_csv(file, index=False)
    printed = subprocess.check_output([python, Path(__file__).with_name("survival_peer.py"), file], text=True)
    theirs = json.loads(printed.splitlines()[-1])
    ours = json.loads((study / "metrics.json").read_text())["models"]["table"]
    print(f"{study}: the C-index of lifelines' Cox model is {theirs.pop('cox_c_index'):.4f}")
    for key, value in theirs.items():
        print(f"  {key} of auto: {ours[key]['value']:.4f}, and by the peer's formula {value:.4f}")


def main(python: str, folder: Path) -> None:
    for job in ("baseline", "visits"):
        alzray.run(JOBS / f"paquid-{job}.yaml", folder / job, {"cohort": str(data() / f"paquid/{job}.csv")})
    beside_peers(python, folder / "baseline", data() / "paquid/baseline.csv", ["DSST", "MMSE"])
    for task in ("first", "all"):
        beside_peers(python, folder / "visits" / task, data() / "paquid/visits.csv", VISIT_COLUMNS)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
