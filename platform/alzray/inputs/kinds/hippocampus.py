"""The `hippocampus` input: volumes, a crop around each hippocampus, and both hippocampi alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from alzray.cohort.visits import Form
from alzray.inputs.contract import MAIN, DerivedInput, Input, Output, Raw
from alzray.inputs.kinds.mri import size_problem


class HippocampusInput(DerivedInput):
    version = 3
    ADDED_LATER = {"head_size"}

    source: str
    head_size: Literal["intracranial", "scaled_template"] = "intracranial"

    def libraries(self) -> tuple[str, ...]:
        return ("torch",)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VECTOR, "crops": Form.VOLUME, "segmented": Form.VOLUME}

    def source_kinds(self) -> tuple[str, ...]:
        return ("mri",)

    def source_problem(self, sources: Sequence[Input]) -> str:
        return size_problem(sources[0])

    def as_of(self, version: str) -> Self | None:
        if version == "1":  # its shares were of the scaled template, which is about 4% smaller
            return self.model_copy(update={"head_size": "scaled_template"})
        return self if version == "2" else None  # that one only lacked `segmented`

    def compute(self, raw: Raw) -> Output:
        from alzray.mri.hippocampus.segment import probabilities, volumes
        from alzray.mri.intracranial import scaled_template_ml

        scan = raw.sources[0].output
        crops = scan.arrays["temporal"]
        found = probabilities(crops)
        to_scan = np.array(scan.facts["to_scan"])
        if self.head_size == "scaled_template":
            head_ml = scaled_template_ml(to_scan)
        else:
            head_ml = scan.facts["quality"]["icv_ml"]
        measured = volumes(found, to_scan, head_ml)
        # Head size is left out of the vector: it is no sign of disease, and would decide a clustering.
        names = [name for name in measured if name != "icv_ml"]
        arrays = {MAIN: np.array([[measured[name] for name in names]]), "crops": crops, "probabilities": found}
        left, mirrored_right = np.where(found > 0.5, crops, 0)
        arrays["segmented"] = np.concatenate([left, mirrored_right[::-1]])[None]
        return Output(arrays, {"names": names, "volumes": measured})

    def described(self) -> str:
        return f"the hippocampi of {self.source}, as outlined by alzray's hippocampus network"
