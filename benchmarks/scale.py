"""A whole study on 350 and on 3,500 synthetic scans, already in MNI space at 6 mm: time and the driver's memory."""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from alzray.basics.text import format_yaml
from alzray.mri.read import write_scan
from alzray.mri.resample import shrink
from alzray.mri.scan import Scan
from alzray.mri.template import template
from processes import alzray_command

STUDY = {
    "name": "scale",
    "cohort": "cohort.csv",
    "each_row_is_a_person": True,
    "label": {"column": "label", "classes": [0, 1]},
    "inputs": {"t1": {"kind": "mri", "column": "t1", "done_by": "cat12", "spacing_mm": 6}},
    "models": {"cnn": {"family": "cnn3d", "inputs": ["t1"], "params": {"widths": [4, 8], "dense": 8, "epochs": 2}}},
    "evaluation": {"inner_folds": 2},
}


def main(sizes: list[int]) -> None:
    brain, draw = shrink(template(), 6.0), np.random.default_rng(0)
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            folder, os.environ["ALZRAY_HOME"] = Path(name), name
            cohort = pd.DataFrame({"t1": [f"scans/{n}.nii.gz" for n in range(size)], "label": np.arange(size) % 2})
            for file in cohort["t1"]:
                noisy = 1000 * brain.data * draw.normal(1, 0.02, brain.data.shape)
                write_scan(Scan(noisy.astype(np.int16), brain.affine), folder / file)
            cohort.to_csv(folder / "cohort.csv", index=False)
            (folder / "study.yaml").write_text(format_yaml(STUDY))
            print(
                size,
                alzray_command("run", folder / "study.yaml", "--out", folder / "out", watch_memory=True),
                flush=True,
            )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [350, 3500])
