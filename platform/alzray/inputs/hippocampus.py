"""The `hippocampus` input: volumes, and crops around each hippocampus."""

from __future__ import annotations

import numpy as np

from alzray.inputs.base import MAIN, DerivedInput, Output
from alzray.visits import Form


class HippocampusInput(DerivedInput):
    CODE = ("mri/hippocampus/*.py", "mri/hippocampus/*.safetensors", "inputs/hippocampus.py")
    SOURCE_KINDS = ("mri",)

    def libraries(self) -> tuple[str, ...]:
        return ("torch",)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VECTOR, "crops": Form.VOLUME}

    def compute(self, source: Output, part: str) -> Output:
        from alzray.mri.hippocampus.segment import probabilities, volumes

        crops = source.arrays["temporal"]
        found = probabilities(crops)
        measured = volumes(found, np.array(source.facts["to_scan"]))
        # Head size is left out of the vector: it is no sign of disease, and would decide a clustering.
        names = [name for name in measured if name != "icv_ml"]
        arrays = {MAIN: np.array([[measured[name] for name in names]]), "crops": crops, "probabilities": found}
        return Output(arrays, {"names": names, "volumes": measured})
