"""A raw T1 scan to a model-ready volume in MNI space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from alzray.basics.errors import BadFile
from alzray.mri.bias import correct_bias
from alzray.mri.intracranial import intracranial_ml
from alzray.mri.quality import measure_quality
from alzray.mri.read import from_ras, to_ras
from alzray.mri.register import register_affine, register_warp
from alzray.mri.resample import as_tensor, resample, smooth
from alzray.mri.scaling import scaled
from alzray.mri.scan import Scan, bounding_box
from alzray.mri.steps import Steps
from alzray.mri.strip import extract_brain, extract_brain_upright, looks_stripped, mask_of_stripped, needs_second_look
from alzray.mri.template import mni_grid


@dataclass(frozen=True)
class Preprocessed:
    volume: Scan  # in MNI space, 0 outside the brain
    mask: Scan  # on `volume`'s grid
    native_mask: Scan  # on the grid of the scan as it was stored
    brain: Scan  # stripped and bias-corrected, in the scan's own space and resolution
    to_scan: np.ndarray  # from MNI millimetres to the scan's
    quality: dict[str, float]


def preprocess(scan: Scan, steps: Steps | None = None) -> Preprocessed:
    steps = steps or Steps()
    head = to_ras(scan)
    is_whole_head = steps.strip and not looks_stripped(head)
    whole_mask = extract_brain(head) if is_whole_head else mask_of_stripped(head)
    brain, mask = _stripped(head, whole_mask, steps.n4)
    to_scan = np.eye(4)
    if steps.registration != "none":
        to_scan = register_affine(brain)
        if is_whole_head and needs_second_look(Scan(whole_mask, head.affine), head, to_scan):
            whole_mask = extract_brain_upright(head, to_scan)
            brain, mask = _stripped(head, whole_mask, steps.n4)
            to_scan = register_affine(brain)
    warp = register_warp(brain, to_scan) if steps.registration == "warp" else None
    grid, nearest = mni_grid(steps.spacing_mm, steps.shape), steps.interpolation == "nearest"
    inside = resample(mask, grid, to_scan, warp, nearest) > 0.5
    if not inside.any():
        raise BadFile("the brain lies outside the template's field of view")
    volume = resample(brain, grid, to_scan, warp, nearest)
    if steps.smooth_sigma_voxels:
        volume = smooth(as_tensor(volume), [steps.smooth_sigma_voxels] * 3).cpu().numpy()
    quality = measure_quality(brain, mask, head, to_scan)
    if steps.registration != "none":  # a scan in MNI space has lost its size
        quality["icv_ml"] = intracranial_ml(mask, to_scan, is_whole_head)
    return Preprocessed(
        volume=Scan(scaled(volume, inside, steps.scaling), grid.affine),
        mask=Scan(inside, grid.affine),
        native_mask=from_ras(whole_mask, scan.grid),
        brain=brain,
        to_scan=to_scan,
        quality=quality,
    )


def _stripped(head: Scan, whole_mask: np.ndarray, n4: bool) -> tuple[Scan, Scan]:
    """The brain and its mask, both cropped."""
    if not (head.data[whole_mask] > 0).any():
        raise BadFile("the brain has no positive voxels; give a T1 magnitude image")
    box = bounding_box(whole_mask, margin=3)
    brain, mask = head.cropped(box), Scan(whole_mask, head.affine).cropped(box)
    if n4:
        brain = correct_bias(brain, mask.data)
    return Scan(brain.data * mask.data, brain.affine), mask
