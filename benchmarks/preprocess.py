"""`alzray preprocess` on every second IXI head: on one core, on two, and again; and its masks against IXI's labels."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

import common  # noqa: F401
import numpy as np
from real_data import data

from alzray.mri.read import read_scan
from alzray.mri.scan import dice
from processes import alzray_command


def main() -> None:
    scans, labels = (sorted((data() / "ixi-2mm" / part).iterdir())[::2] for part in ("t1", "dlmuse"))
    with tempfile.TemporaryDirectory() as name:
        for title, cores in (("one core", "0"), ("two cores", "0,1"), ("two cores, again", "0,1")):
            folder = os.environ["ALZRAY_HOME"] = f"{name}/{len(cores)}"
            cost = alzray_command("preprocess", *scans, "--out", folder, prefix=("taskset", "-c", cores))
            print(f"{len(scans)} scans, {title}: {cost.seconds:.1f} s", flush=True)
        masks = [Path(folder) / scan.name.replace(".nii", "_mask.nii") for scan in scans]
        pairs = zip(masks, labels, strict=True)
        overlaps = [dice(read_scan(mask).data > 0, read_scan(label).data > 0) for mask, label in pairs]
    print(f"mask Dice: mean {np.mean(overlaps):.3f}, worst {np.min(overlaps):.3f}")


if __name__ == "__main__":
    main()
