"""The `regions` input: the volumes of the whole brain's regions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alzray.cohort.visits import Form
from alzray.inputs.contract import HEAD_SIZE, MAIN, OVERLAY, DerivedInput, Input, Output, Raw
from alzray.inputs.kinds.mri import brain_of, size_problem
from alzray.mri.regions.atlas import NUMBERS
from alzray.mri.regions.volumes import Groups, alzheimer_regions, lobes, regions, volumes_ml
from alzray.mri.scan import Scan

_MILLILITRES = "ml"


def _shares() -> dict[str, Groups]:
    """The parts that hold shares of intracranial volume."""
    return {MAIN: alzheimer_regions(), "all": regions(), "lobes": lobes()}


class RegionsInput(DerivedInput):
    version = 8
    LEAST_SECONDS = 1.0

    source: str

    def libraries(self) -> tuple[str, ...]:
        return ("torch", "fill-voids")

    def parts(self) -> dict[str, Form]:
        return dict.fromkeys([*_shares(), _MILLILITRES, HEAD_SIZE], Form.VECTOR)

    def source_kinds(self) -> tuple[str, ...]:
        return ("mri",)

    def source_problem(self, sources: Sequence[Input]) -> str:
        return size_problem(sources[0])

    def compute(self, raw: Raw) -> Output:
        from alzray.mri.regions.edges import (
            with_cortex_to_its_edge,
            with_cortex_to_its_surface,
            with_ventricles_to_their_edge,
        )
        from alzray.mri.regions.hippocampi import with_own_hippocampi
        from alzray.mri.regions.overlay import overlay
        from alzray.mri.regions.segment import label_regions
        from alzray.mri.regions.verdict import measure_segmentation

        scan = raw.sources[0].output
        brain, to_scan = brain_of(scan)
        found = label_regions(brain, to_scan)
        labels = with_cortex_to_its_edge(found.labels, brain)
        labels = with_cortex_to_its_surface(labels, brain)
        labels = with_own_hippocampi(labels, scan.arrays["temporal"], to_scan)
        labels = with_ventricles_to_their_edge(labels, brain)
        head_ml = scan.facts["quality"]["icv_ml"]
        measured = volumes_ml(labels)
        named = {
            part: {f"{name}_per_icv": measured[name] / head_ml for name in groups} for part, groups in _shares().items()
        }
        named[_MILLILITRES] = {f"{name}_ml": volume for name, volume in measured.items()}
        named[HEAD_SIZE] = {"icv_ml": head_ml}
        vectors = Output.of_named(named)
        arrays = {"labels": labels.data, OVERLAY: overlay(brain, labels, to_scan)}
        facts = {"segmentation": measure_segmentation(brain, found.labels.data, found.certainty)}
        return Output({**vectors.arrays, **arrays}, vectors.facts | facts)

    def rejection(self, facts: Mapping[str, Any]) -> str:
        from alzray.mri.regions.verdict import failure

        reason = failure(facts["segmentation"])
        return f"its segmentation failed: {reason}" if reason else ""

    def described(self) -> str:
        return f"the volumes of the MUSE atlas's regions in {self.source}, as labelled by alzray's regions network"

    @property
    def is_in_mni_space(self) -> bool:
        return True

    def as_map(self, part: str, values: np.ndarray) -> Scan | None:
        from alzray.mri.regions.segment import template_regions

        if part not in (MAIN, "all"):  # in the other parts, groups overlap
            return None
        by_number = np.zeros(NUMBERS, dtype=np.float32)
        for numbers, value in zip(_shares()[part].values(), values, strict=True):
            by_number[numbers] = value
        return Scan(by_number[template_regions().data], template_regions().affine)


def labels_of(scan: Output, found: Output) -> Scan:
    """The label map of a `regions` result, on the grid of the brain of its `mri` source."""
    return Scan(np.asarray(found.arrays["labels"]), np.array(scan.facts["brain_affine"]))
