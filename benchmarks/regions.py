"""`alzray segment`'s regions on OASIS-1, against manual labels, FreeSurfer, and repeated scans."""

from __future__ import annotations

import tempfile
from pathlib import Path

import common  # noqa: F401
from aged import agreement
from real_data import data

# isort: split
import numpy as np
import pandas as pd

import alzray
from alzray.mri.regions.atlas import among, region_names
from alzray.mri.regions.volumes import regions
from alzray.mri.scan import dice

STRUCTURES = {"hippocampus": "hippocampus", "amygdala": "amygdala", "entorhinal": "entorhinal_cortex"}
SHOWN = ("hippocampus", "amygdala", "entorhinal cortex", "temporal horn", "lateral ventricle", "cortex", "nucleus")


def segmented(name: str, out: Path) -> pd.DataFrame:
    table = pd.read_csv(data() / name / "scans.csv")
    table["scan"] = [str(data() / name / file) for file in table["t1"]]
    alzray.segment_scans(table["scan"], out)
    return table.merge(pd.read_csv(out / "regions.csv", dtype={"name": str}))


def overlaps(labelled: pd.DataFrame, out: Path) -> pd.DataFrame:
    """A row for each brain, and a column for each region that both number alike. A region that we miss counts as 0."""
    rows = []
    for name, labels in zip(labelled["name"], labelled["labels"], strict=True):
        ours = alzray.read_scan(out / f"{name}_regions.nii.gz").data
        manual = alzray.read_scan(data() / "oasis1-labelled" / labels).data
        is_brain = (ours > 0) | (manual > 0)
        ours, manual = ours[is_brain], manual[is_brain]
        rows.append({number: dice(ours == number, manual == number) for number in region_names() if number in manual})
    return pd.DataFrame(rows)


def print_overlaps(labelled: pd.DataFrame, out: Path) -> None:
    table = overlaps(labelled, out)
    print(labelled[["name", "Age", "CDR"]].assign(dice=table.mean(axis=1)).round(3))
    oldest = labelled["Age"].nlargest(3).index
    print(f"{table.shape[1]} regions: mean Dice {table.mean(axis=1).mean():.4f}, ", end="")
    print(f"in the three oldest {table.loc[oldest].mean(axis=1).mean():.4f}")
    for name in SHOWN:
        own = table.loc[:, among(name)[table.columns]]
        print(f"{name}: {own.mean().mean():.3f}, in the three oldest {own.loc[oldest].mean().mean():.3f}")


def print_agreement(table: pd.DataFrame) -> None:
    freesurfer = pd.read_csv(data() / "oasis1-morphometry/freesurfer_volumes.csv", index_col="ID")
    for theirs, ours in STRUCTURES.items():
        table[ours] = table[f"left_{ours}_ml"] + table[f"right_{ours}_ml"]
        table["FreeSurfer"] = table["ID"].map(freesurfer.filter(like=theirs).sum(axis=1) / 1000)
        print(agreement(table, ours, "FreeSurfer"))
    table["tissue_per_icv"] = table["grey_matter_per_icv"] + table["white_matter_per_icv"]
    print(agreement(table, "tissue_per_icv", "nWBV"))


def print_repeats(table: pd.DataFrame) -> None:
    for subject, scans in table.groupby("subject"):
        if len(scans) == 2:
            volumes = scans[[f"{name}_ml" for name in (*regions(), "grey_matter")]]
            gaps = np.abs(volumes.iloc[0] - volumes.iloc[1]) / volumes.mean()
            print(f"{subject} twice: median region {gaps[:-1].median():.1%}, grey matter {gaps.iloc[-1]:.1%}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        heads, labelled = (segmented(name, Path(folder) / name) for name in ("oasis1-heads", "oasis1-labelled"))
        print_overlaps(labelled, Path(folder) / "oasis1-labelled")
    for title, table in (("The raw heads", heads), ("All scans", pd.concat([heads, labelled], ignore_index=True))):
        print(title)
        print_agreement(table.copy())
    print_repeats(pd.concat([heads, labelled]))


if __name__ == "__main__":
    main()
