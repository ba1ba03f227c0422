"""Whether a segmentation has failed. No region is judged by its size, since a very small one is a finding."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from alzray.mri.regions.atlas import NUMBERS, among, is_on
from alzray.mri.scan import Scan
from alzray.mri.tissue import levels_of_labelled

# docs/measurements.md has what sound and spoilt scans give.
_LEAST_CERTAINTY = 0.86
_LEAST_CONTRAST = 0.05
_LEAST_BALANCE = 0.6
_MOST_CUT_MM2 = 4000  # about 3% of the intracranial volume is then missing


def measure_segmentation(brain: Scan, labels: np.ndarray, certainty: float) -> dict[str, float]:
    levels = levels_of_labelled(brain, labels)
    smallest_step = min(levels.grey - levels.fluid, levels.white - levels.grey)
    counts = np.bincount(labels.ravel(), minlength=NUMBERS)
    left, right = (counts[among("cortex", "white", "nucleus") & is_on(side)].sum() for side in ("left", "right"))
    return {
        "certainty": certainty,
        "contrast": smallest_step / levels.white if levels.are_those_of_a_t1 else 0.0,
        "balance": float(min(left, right) / max(left, right, 1)),
        "cut_mm2": _largest_cut_mm2(Scan(labels, brain.affine)),
    }


def _largest_cut_mm2(labels: Scan) -> float:
    """The area in which the brain meets a side of its grid, which has a margin wherever the scan goes on."""
    is_brain = among("cortex", "cerebral white matter", "cerebellum")  # the brainstem always leaves the scan
    spacing_mm = labels.grid.spacing_mm
    areas = []
    for axis in range(3):
        pixel_mm2 = spacing_mm.prod() / spacing_mm[axis]
        areas += [is_brain[labels.data.take(end, axis)].sum() * pixel_mm2 for end in (0, -1)]
    return float(max(areas))


def failure(measures: Mapping[str, float]) -> str:
    """Why the segmentation must not be used, or "" if it may."""
    if measures["contrast"] < _LEAST_CONTRAST:
        return "fluid, grey matter and white matter do not rise in brightness as in a T1 scan"
    if measures["certainty"] < _LEAST_CERTAINTY:
        return (
            f"the network is unsure of its labels ({measures['certainty']:.2f}, where {_LEAST_CERTAINTY} is needed). "
            "The scan may be very noisy or blurred"
        )
    if measures["balance"] < _LEAST_BALANCE:
        return f"one side of the brain has only {measures['balance']:.0%} of the other's tissue. Is a part missing?"
    if measures["cut_mm2"] > _MOST_CUT_MM2:
        return f"the scan's edge cuts through {measures['cut_mm2'] / 100:.0f} cm² of brain, so volumes would be low"
    return ""
