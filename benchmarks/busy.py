"""How busy the GPU is while a whole study trains the 3D ResNet-18, on synthetic volumes.

python benchmarks/busy.py [VOLUMES] [SIDE] [EPOCHS]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pynvml

from alzray.basics.text import format_yaml


def write_study(folder: Path, volumes: int, side: int, epochs: int) -> Path:
    draw = np.random.default_rng(0)
    for number in range(volumes):
        voxels = draw.integers(1, 200, (side,) * 3, dtype=np.uint8)
        voxels[: side // 4] += 20 * (number % 2)
        nib.save(nib.Nifti1Image(voxels, np.eye(4)), folder / f"{number}.nii")
    rows = [{"id": number, "file": f"{number}.nii", "group": number % 2} for number in range(volumes)]
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    study = {
        "name": "busy",
        "cohort": "cohort.csv",
        "subject": "id",
        "distinct_people": True,
        "label": {"column": "group", "classes": [0, 1]},
        "inputs": {"scan": {"kind": "volume", "column": "file", "scaling": "zscore"}},
        "models": {"network": {"family": "dsc_cnn", "inputs": ["scan"], "params": {"epochs": epochs}}},
        "evaluation": {"test": {"folds": 3}, "inner_folds": 2},
    }
    (folder / "study.yaml").write_text(format_yaml(study))
    return folder / "study.yaml"


def watch_the_gpu(looks: list[tuple[float, int]]) -> None:
    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
    while True:
        looks.append((time.monotonic(), pynvml.nvmlDeviceGetUtilizationRates(gpu).gpu))
        time.sleep(0.1)


def main(volumes: int = 300, side: int = 128, epochs: int = 20) -> None:
    looks: list[tuple[float, int]] = []
    threading.Thread(target=watch_the_gpu, args=(looks,), daemon=True).start()
    with tempfile.TemporaryDirectory() as name:
        study = write_study(Path(name), volumes, side, epochs)
        command = ["env", f"ALZRAY_HOME={name}", sys.executable, "-m", "alzray", "run", study, "--out", f"{name}/out"]
        began, stage = time.monotonic(), []
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            for line in run.stderr:
                print(f"{time.monotonic() - began:4.0f} s  {line}", end="", flush=True)
                if line.startswith("Training networks"):
                    stage.append(time.monotonic())
                if line.startswith("Training networks: done"):
                    shares = [share for at, share in looks if at >= stage[0]]
                    after_start = np.trim_zeros(shares, "f")
                    print(f"Busy: {np.mean(shares):.0f}% of the stage, {np.mean(after_start):.0f}% from its first work")
    sys.exit(run.returncode)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
