"""Raw T1 to MNI space at 1 mm, on one core, beside deepbet and ANTsPy: at its defaults, and as coarse as we are.

The argument is a Python that has antspyx.
"""

from __future__ import annotations

import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import timed
from peer_scans import deepbet_then_ants
from real_data import data

# isort: split
import numpy as np
from sklearn.metrics import mutual_info_score

from alzray.mri.preprocess import preprocess
from alzray.mri.read import read_scan, write_scan
from alzray.mri.resample import resample
from alzray.mri.scan import Scan, dice
from alzray.mri.template import mni_grid, template

GRID = mni_grid(1.0)


def ours(scan: Path) -> tuple[np.ndarray, np.ndarray]:
    result = preprocess(read_scan(scan))
    return result.volume.data, result.mask.data


def peer(python: str, job: str, scan: Path, folder: Path) -> tuple[tuple[np.ndarray, np.ndarray], float]:
    seconds = deepbet_then_ants(python, job, scan, folder)
    volume, mask = (read_scan(folder / f"{name}.nii").data for name in ("moved", "moved_mask"))
    return (volume, mask > 0.5), sum(seconds.values())


def main() -> None:
    scans = [
        data() / "dicom-t1/philips-mprage/ref_dcm2niix.nii.gz",
        *sorted((data() / "t1-misc/ms-ljubljana").iterdir())[1:3],
        *sorted((data() / "ixi-2mm/t1").iterdir())[10::30],
    ]
    target = resample(template(), GRID)
    inside = target > 0.2

    def quality(volume: np.ndarray, mask: np.ndarray) -> tuple[float, float, float]:
        """The correlation is what alzray optimises, and the mutual information what ANTs does."""
        both = mask & inside  # where either is empty, the result would depend on how the background is scaled
        joint = np.histogram2d(volume[both], target[both], bins=64)[0]
        information = mutual_info_score(None, None, contingency=joint)
        return dice(mask, inside), np.corrcoef(volume[both], target[both])[0, 1], information

    def measured(result: tuple[np.ndarray, np.ndarray], seconds: float) -> list[float]:
        return [seconds, *quality(*result)]

    ours(scans[-1])  # loads the networks and the template, as a worker does once
    own = [measured(*timed(partial(ours, scan))) for scan in scans]
    print(f"alzray's peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    print("seconds, Dice, correlation and mutual information")
    print("alzray", np.mean(own, axis=0).round(3))
    with tempfile.TemporaryDirectory() as folder:
        write_scan(Scan(target, GRID.affine), Path(folder) / "template.nii")
        for job in ("coarse Affine", "Affine"):
            rows = [measured(*peer(sys.argv[1], job, scan, Path(folder))) for scan in scans]
            print(job, np.mean(rows, axis=0).round(3), flush=True)


if __name__ == "__main__":
    main()
