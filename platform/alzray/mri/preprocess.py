"""A raw T1 scan to a model-ready volume in MNI space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from alzray.errors import BadFile
from alzray.mri.bias import correct_bias
from alzray.mri.quality import measure_quality
from alzray.mri.read import from_ras, to_ras
from alzray.mri.register import register_affine, register_warp
from alzray.mri.resample import as_tensor, resample, smooth
from alzray.mri.scan import Scan, bounding_box
from alzray.mri.steps import Steps
from alzray.mri.strip import extract_brain, looks_stripped, mask_of_stripped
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
    whole_mask = extract_brain(head) if steps.strip and not looks_stripped(head) else mask_of_stripped(head)
    box = bounding_box(whole_mask, margin=3)
    brain, mask = head.cropped(box), Scan(whole_mask, head.affine).cropped(box)
    if steps.n4:
        brain = correct_bias(brain, mask.data)
    brain = Scan(brain.data * mask.data, brain.affine)
    if brain.data.max() <= 0:
        raise BadFile("the brain has no positive voxels; give a T1 magnitude image")
    to_scan = np.eye(4) if steps.registration == "none" else register_affine(brain)
    warp = register_warp(brain, to_scan) if steps.registration == "warp" else None
    grid, nearest = mni_grid(steps.spacing_mm, steps.shape), steps.interpolation == "nearest"
    inside = resample(mask, grid, to_scan, warp, nearest) > 0.5
    if not inside.any():
        raise BadFile("the brain lies outside the template's field of view")
    volume = resample(brain, grid, to_scan, warp, nearest)
    if steps.smooth_sigma_voxels:
        volume = smooth(as_tensor(volume), [steps.smooth_sigma_voxels] * 3).cpu().numpy()
    return Preprocessed(
        volume=Scan(_scaled(volume, inside, steps.scaling), grid.affine),
        mask=Scan(inside, grid.affine),
        native_mask=from_ras(whole_mask, scan.grid),
        brain=brain,
        to_scan=to_scan,
        quality=measure_quality(brain, mask, head, to_scan),
    )


def _scaled(volume: np.ndarray, inside: np.ndarray, scaling: str) -> np.ndarray:
    values = volume[inside]
    if scaling == "zscore":
        values = (values - values.mean()) / max(values.std(), 1e-12)
    elif scaling == "minmax":
        values = (values - values.min()) / max(np.ptp(values), 1e-12)
    elif scaling == "max":
        values = values / values.max()
    result = np.zeros_like(volume)
    result[inside] = values
    return result
