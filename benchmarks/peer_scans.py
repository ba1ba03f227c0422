"""The peer for scans: deepbet as it comes, and then `ants_peer.py`."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from common import timed


def deepbet_then_ants(python: str, job: str, scan: Path, folder: Path) -> dict[str, float]:
    """Each step's processor seconds. `folder` has template.nii, and gets the results."""
    from deepbet import BrainExtraction

    files = [str(folder / f"{name}.nii") for name in ("brain", "mask")]
    _, seconds = timed(lambda: BrainExtraction(no_gpu=True).run(str(scan), *files))
    printed = subprocess.check_output([python, Path(__file__).with_name("ants_peer.py"), job, folder], text=True)
    return {"deepbet": seconds} | json.loads(printed.splitlines()[-1])
