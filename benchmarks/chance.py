"""A whole study on labels drawn at random per subject: python benchmarks/chance.py STUDY DRAWS [KEY=VALUE...]"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import alzray
from alzray.engine.work import Engine
from alzray.inputs.contract import FileInput
from alzray.store.place import Place
from alzray.study.overrides import parse_assignments


def main(study: str, draws: int, assignments: list[str]) -> None:
    overrides = parse_assignments(assignments)
    plan = alzray.check(study, overrides)[0]
    table, subjects = plan.cohort.table, pd.factorize(plan.cohort.subjects)[0]
    frame = pd.DataFrame(dict(zip(table.header, table.columns, strict=True)))
    for spec in plan.inputs.values():
        if isinstance(spec, FileInput):
            frame[spec.column] = table.files(spec.column)
    aucs = []
    with tempfile.TemporaryDirectory() as name, Engine(Place.of(name)) as engine:
        folder = Path(name)
        os.environ["ALZRAY_HOME"] = name  # keeps these models out of the real registry
        engine.capacity()
        overrides |= {"cohort": str(folder / "cohort.csv"), "label": {"column": "coin", "classes": [0, 1]}}
        for draw in range(draws):
            frame.assign(coin=np.random.default_rng(draw).integers(0, 2, subjects.max() + 1)[subjects]).to_csv(
                overrides["cohort"]
            )
            aucs.append(alzray.run(study, folder / str(draw), overrides).metrics["models"]["best"]["auc"]["value"])
            print(f"draw {draw}: AUC {aucs[-1]:.3f}; mean {np.mean(aucs):.3f}, SD {np.std(aucs):.3f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
