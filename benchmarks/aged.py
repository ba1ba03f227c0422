"""`alzray segment` on OASIS-1's raw heads and labelled brains, against FreeSurfer, manual labels and eTIV.

With `shortcuts`, it also repeats each scan with N4 and the registration at their full effort.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from unittest import mock

import common  # noqa: F401
from real_data import data

# isort: split
import numpy as np
import pandas as pd

import alzray
from alzray.mri import bias, register
from alzray.mri.hippocampus.segment import probabilities, volumes
from alzray.mri.preprocess import Preprocessed
from alzray.mri.scan import dice
from alzray.mri.temporal import temporal_crops

MUSE_LABELS = (48, 47)  # left, right
FULL_EFFORT = {
    "N4 at 3 mm, 50 iterations a level": (bias, {"_FIT_SPACING_MM": 3.0, "_ITERATIONS": [50] * 3}),
    "longer registration": (register, {"_AFFINE_LEVELS": ((10, 100), (6, 100), (3, 100), (2, 50), (1, 15))}),
}


def segmented(name: str, out: Path) -> pd.DataFrame:
    table = pd.read_csv(data() / name / "scans.csv")
    table["scan"] = [str(data() / name / file) for file in table["t1"]]
    alzray.segment_scans(table["scan"], out)
    table = table.merge(pd.read_csv(out / "volumes.csv")).merge(pd.read_csv(out / "qc.csv")[["scan", "score"]])
    if "labels" in table:
        for row in table.itertuples():
            ours = alzray.read_scan(out / f"{row.name}_hippocampus.nii.gz").data
            manual = alzray.read_scan(data() / name / row.labels).data
            overlaps = [dice(ours == side, manual == label) for side, label in enumerate(MUSE_LABELS, start=1)]
            table.loc[row.Index, ["dice", "manual_ml"]] = np.mean(overlaps), np.isin(manual, MUSE_LABELS).sum() / 1000
    return table.assign(stripped="labels" in table)


def agreement(table: pd.DataFrame, ours: str, theirs: str) -> str:
    both = table[[ours, theirs]].dropna()
    ratio = both[ours] / both[theirs]
    return (
        f"{ours} against {theirs}, {len(both)} scans: r {both.corr().iloc[0, 1]:.3f}, "
        f"ratio {ratio.mean():.3f} ({ratio.min():.3f} to {ratio.max():.3f})"
    )


def hippocampi_ml(result: Preprocessed) -> float:
    found = probabilities(temporal_crops(result.brain, result.to_scan))
    return volumes(found, result.to_scan, result.quality["icv_ml"])["total_ml"]


def cost_of_shortcuts(files: list[str]) -> pd.DataFrame:
    rows, steps = [], alzray.Steps(spacing_mm=2)
    for scan in map(alzray.read_scan, files):
        usual = alzray.preprocess(scan, steps)
        for title, (module, settings) in FULL_EFFORT.items():
            with mock.patch.multiple(module, **settings):
                full = alzray.preprocess(scan, steps)
            inside = usual.mask.data & full.mask.data
            correlation = np.corrcoef(usual.volume.data[inside], full.volume.data[inside])[0, 1]
            rows.append([title, correlation, abs(hippocampi_ml(usual) / hippocampi_ml(full) - 1)])
    return pd.DataFrame(rows, columns=["against", "voxel correlation", "hippocampal change"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table = pd.concat([segmented(name, Path(folder) / name) for name in ("oasis1-heads", "oasis1-labelled")])
    freesurfer = pd.read_csv(data() / "oasis1-morphometry/freesurfer_volumes.csv", index_col="ID")
    table["freesurfer_ml"] = table["ID"].map(freesurfer.filter(like="hippocampus").sum(axis=1) / 1000)
    print(table[["ID", "Age", "CDR", "score", "total_ml", "freesurfer_ml", "manual_ml", "dice", "icv_ml", "eTIV"]])
    print(agreement(table, "total_ml", "freesurfer_ml"), agreement(table, "total_ml", "manual_ml"), sep="\n")
    for is_stripped, own in table.groupby("stripped"):
        print("stripped:" if is_stripped else "raw:", agreement(own, "icv_ml", "eTIV"))
    if "shortcuts" in sys.argv:
        print(cost_of_shortcuts(list(table["scan"])).groupby("against").agg(["min", "max"]).round(4).to_string())


if __name__ == "__main__":
    main()
