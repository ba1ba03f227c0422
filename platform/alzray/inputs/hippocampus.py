"""The `hippocampus` input: volumes, and crops around each hippocampus."""

from __future__ import annotations

from typing import Literal

import numpy as np

from alzray.cohort.visits import Form
from alzray.inputs.base import MAIN, DerivedInput, Output


class HippocampusInput(DerivedInput):
    CODE = ("mri/hippocampus/*.py", "mri/hippocampus/*.safetensors", "inputs/hippocampus.py")
    SOURCE_KINDS = ("mri",)
    # Models of format 1 learnt their shares from the scaled template, which is about 4% smaller.
    head_size: Literal["intracranial", "scaled_template"] = "intracranial"

    def libraries(self) -> tuple[str, ...]:
        return ("torch",)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VECTOR, "crops": Form.VOLUME}

    def compute(self, source: Output, part: str) -> Output:
        from alzray.mri.hippocampus.segment import probabilities, volumes
        from alzray.mri.intracranial import scaled_template_ml

        crops = source.arrays["temporal"]
        found = probabilities(crops)
        to_scan, intracranial = np.array(source.facts["to_scan"]), source.facts["quality"]["icv_ml"]
        if self.head_size == "scaled_template":
            intracranial = scaled_template_ml(to_scan)
        measured = volumes(found, to_scan, intracranial)
        # Head size is left out of the vector: it is no sign of disease, and would decide a clustering.
        names = [name for name in measured if name != "icv_ml"]
        arrays = {MAIN: np.array([[measured[name] for name in names]]), "crops": crops, "probabilities": found}
        return Output(arrays, {"names": names, "volumes": measured})
