"""A whole study on a synthetic table of 20,000 rows and 500 columns, trying each of the thirteen families."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from tables import study_of

from alzray.basics.text import format_yaml
from processes import alzray_command

ROWS, COLUMNS = 20_000, 500


def main() -> None:
    draw = np.random.default_rng(0)
    x = draw.normal(size=(ROWS, COLUMNS)).round(5)
    label = (x[:, :20].sum(axis=1) / 3 + 2 * (np.abs(x[:, 20]) - 0.8) + draw.logistic(size=ROWS) > 0).astype(int)
    x[draw.random(x.shape) < 0.02] = np.nan
    frame = pd.DataFrame(x).add_prefix("x").assign(subject=[f"p{row}" for row in range(ROWS)], label=label)
    with tempfile.TemporaryDirectory() as name:
        os.environ["ALZRAY_HOME"] = name
        study = study_of(frame, folder := Path(name), 0, trials=13) | {"evaluation": {"inner_folds": 3}}
        (folder / "study.yaml").write_text(format_yaml(study))
        print("check:", alzray_command("check", folder / "study.yaml", watch_memory=True), flush=True)
        print("run:", alzray_command("run", folder / "study.yaml", "--out", folder / "out", watch_memory=True))


if __name__ == "__main__":
    main()
