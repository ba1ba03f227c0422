"""`alzray preprocess` on every second IXI head, twice, and its masks against IXI's labels."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import numpy as np
from common import data
from interfaces import command

from alzray.mri.read import read_scan
from alzray.mri.scan import dice

if __name__ == "__main__":
    scans, labels = (sorted((data() / "ixi-2mm" / part).iterdir())[::2] for part in ("t1", "dlmuse"))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ALZRAY_HOME"] = folder
        for run in ("first", "second"):
            command(f"{run} run on {len(scans)} scans", "preprocess", *scans, "--out", folder)
        masks = [Path(folder) / scan.name.replace(".nii", "_mask.nii") for scan in scans]
        pairs = zip(masks, labels, strict=True)
        overlaps = [dice(read_scan(mask).data > 0, read_scan(label).data > 0) for mask, label in pairs]
    print(f"mask Dice: mean {np.mean(overlaps):.3f}, worst {np.min(overlaps):.3f}")
