"""The `mri` input: a raw T1 scan, preprocessed into MNI space and checked."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.errors import naming
from alzray.cohort.visits import Form
from alzray.inputs.base import MAIN, FileInput, Output
from alzray.mri.scan import Grid
from alzray.mri.steps import Steps
from alzray.mri.verdict import judge

_OUTLINE_SPACING_MM = 6.0


class MriInput(FileInput, Steps):
    CODE = ("mri/*.py", "inputs/mri.py")
    LEAST_SECONDS = 3.0
    verdicts: Path | None = None  # a qc.csv in which the user has passed or failed scans

    def libraries(self) -> tuple[str, ...]:
        return ("torch", "nibabel", "nilearn", "SimpleITK", "deepbet", "fill-voids")

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VOLUME, "mask": Form.VOLUME}

    def output_grid(self) -> Grid:
        from alzray.mri.template import mni_grid

        return mni_grid(self.spacing_mm, self.shape)

    def compute(self, files: tuple[Path, ...]) -> Output:
        from alzray.mri.preprocess import preprocess
        from alzray.mri.quality import preview
        from alzray.mri.read import orientation_of, read_scan
        from alzray.mri.resample import shrink
        from alzray.mri.temporal import temporal_crops

        scan = read_scan(files[0], self.orientation, self.overrule_header)
        with naming(files[0]):
            result = preprocess(scan, self)
        arrays = {
            MAIN: result.volume.data[None],
            "mask": shrink(result.mask, _OUTLINE_SPACING_MM).data[None],
            "temporal": temporal_crops(result.brain, result.to_scan),
            "preview": preview(result.brain, result.to_scan),
            "native_mask": np.packbits(result.native_mask.data),
        }
        facts = {
            "quality": result.quality,
            "affine": result.volume.affine.tolist(),
            "to_scan": result.to_scan.tolist(),
            "native_affine": scan.affine.tolist(),
            "orientation": orientation_of(scan.grid),
            "native_shape": list(scan.data.shape),
        }
        return Output(arrays, facts)

    def judged(self, facts: Mapping[str, Any]) -> tuple[float, str]:
        score, reason = judge(facts["quality"], registered=self.registration != "none")
        if reason and self.kept_header(facts):
            reason += f". Its header says {facts['orientation']}; `overrule_header: true` puts `orientation` first"
        return score, reason

    def kept_header(self, facts: Mapping[str, Any]) -> bool:
        """Whether the scan's header was believed against `orientation`."""
        return self.orientation not in (None, facts["orientation"])

    def rejection(self, facts: Mapping[str, Any]) -> str:
        reason = self.judged(facts)[1]
        return reason and f"failed quality control: {reason}"
