"""The seconds that `auto` searches over each kind of target, on the same synthetic rows and one running Ray."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import alzray
from alzray.engine.work import Engine
from alzray.store.place import Place

COLUMNS = 20
ENDINGS = {"column": "status", "event": [1], "censored": [0], "competing": [2]}
LABELS = {
    "classes": {"column": "has_event", "classes": ["no", "yes"]},
    "number": {"kind": "number", "column": "score"},
    "time_to_event": {"kind": "time_to_event", "time": "years", "horizons": [3, 5], **ENDINGS},
}


def cohort(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(rows, COLUMNS))
    signal = features[:, :4].sum(axis=1) / 2
    ends = np.c_[rng.uniform(1, 12, rows), rng.exponential(12 * np.exp(-signal)), rng.exponential(25, rows)]
    table = pd.DataFrame(features).add_prefix("x")
    table = table.assign(years=ends.min(axis=1), status=ends.argmin(axis=1), score=signal + rng.normal(size=rows))
    return table.assign(has_event=np.where(table["status"] == 1, "yes", "no"))


def search_seconds(file: Path, kind: str, trials: int) -> float:
    study = {
        "name": f"{kind}-{file.stem}-{trials}",
        "cohort": str(file),
        "each_row_is_a_person": True,
        "label": LABELS[kind],
        "inputs": {"table": {"kind": "table", "columns": ["x*"]}},
        "models": {"searched": {"family": "auto", "inputs": ["table"], "trials": trials}},
    }
    result = alzray.run(study, file.with_name(str(study["name"])))
    return float(pd.read_csv(result.folder / "tables/time-per-stage.csv", index_col="Stage").loc["search", "Seconds"])


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["ALZRAY_HOME"] = name
        with Engine(Place(Path(name))) as engine:
            engine.capacity()
            for rows in sizes:
                file = Path(name) / f"{rows}.csv"
                cohort(rows).to_csv(file, index=False)
                search_seconds(file, "classes", trials=13)  # starts the workers, and loads every family
                seconds = {kind: search_seconds(file, kind, trials=24) for kind in LABELS}
                ratios = [f"{kind} {taken:.1f} s ({taken / seconds['classes']:.2f})" for kind, taken in seconds.items()]
                print(f"{rows} rows: {', '.join(ratios)}", flush=True)


if __name__ == "__main__":
    main([int(rows) for rows in sys.argv[1:]] or [400, 4000])
