"""A raw head to its regions and its grey-matter map, on one core, beside ANTsPy.

The peer is deepbet, then ANTsPy's N4, `SyN` and `Atropos`, and the modulation. It labels no regions.
It runs at its defaults, and as coarsely as alzray does.
The arguments are a Python that has antspyx, and raw T1 scans: by default,
the first scans of OASIS-1's two oldest heads.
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

from alzray.engine.memory import keep_freed_memory
from alzray.inputs.catalogue import parse_input, with_helpers
from alzray.inputs.contract import MAIN, Output, Raw, Source
from alzray.inputs.kinds.mri import write_example_head
from alzray.mri.morphometry import smoothed
from alzray.mri.read import read_scan, write_scan
from alzray.mri.resample import resample
from alzray.mri.scan import Scan
from alzray.mri.template import mni_grid, template, template_map

SPACING_MM, FWHM_MM = 1.5, 8
GRID = mni_grid(SPACING_MM)
INPUTS = {
    "t1": {"kind": "mri", "column": "t1", "spacing_mm": 4},
    "grey": {"kind": "grey_matter", "source": "t1", "spacing_mm": SPACING_MM, "fwhm_mm": FWHM_MM},
}


def ours(scan: Path) -> tuple[np.ndarray, dict[str, float]]:
    outputs: dict[str, Output] = {}
    seconds = {}
    for name, spec in with_helpers({name: parse_input(given, name) for name, given in INPUTS.items()}).items():
        raw = Raw([scan], [Source(outputs[source]) for source in spec.sources])
        outputs[name], seconds[spec.kind] = timed(partial(spec.compute, raw))
    return outputs["grey"].arrays[MAIN][0], seconds


def peer(python: str, job: str, scan: Path, folder: Path) -> tuple[np.ndarray, dict[str, float]]:
    seconds = deepbet_then_ants(python, job, scan, folder)
    return smoothed(Scan(resample(read_scan(folder / "grey.nii"), GRID), GRID.affine), FWHM_MM).data, seconds


def in_words(seconds: dict[str, float]) -> str:
    return f"{sum(seconds.values()):.1f} s ({', '.join(f'{step} {taken:.1f}' for step, taken in seconds.items())})"


def main() -> None:
    scans = [*map(Path, sys.argv[2:])] or sorted(data().glob("oasis1-heads/scans/*mpr-1*"))[:2]
    usual = smoothed(Scan(resample(template_map("gm"), GRID), GRID.affine), FWHM_MM).data
    inside = resample(template(), GRID) > 0.2
    keep_freed_memory()  # as a worker does
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours(write_example_head(folder))  # a worker imports and loads once, for all its scans
        results = [ours(scan) for scan in scans]
        print(f"alzray's peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB")
        write_scan(template(), folder / "template.nii")
        for scan, (our_map, our_seconds) in zip(scans, results, strict=True):
            print(f"{scan.name}\n  alzray {in_words(our_seconds)}", flush=True)
            for job in ("coarse SyN", "SyN"):
                peer_map, peer_seconds = peer(sys.argv[1], job, scan, folder)
                ratio = sum(peer_seconds.values()) / sum(our_seconds.values())
                core_ratio = (peer_seconds["SyN"] + peer_seconds["Atropos"]) / sum(our_seconds.values())
                alike = np.corrcoef([usual[inside], our_map[inside], peer_map[inside]])
                print(f"  {job}: {in_words(peer_seconds)}")
                print(f"  that is {ratio:.1f} times ours, and SyN and Atropos alone {core_ratio:.1f}")
                print(f"  correlation with the template's map: ours {alike[0, 1]:.2f}, the peer's {alike[0, 2]:.2f}")
                print(f"  correlation of the two maps: {alike[1, 2]:.2f}", flush=True)


if __name__ == "__main__":
    main()
