"""Turns a raw T1 scan into a model-ready volume in MNI space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from alzray.basics.errors import BadFile
from alzray.mri.bias import correct_bias
from alzray.mri.head import skull_box
from alzray.mri.intracranial import intracranial_ml
from alzray.mri.negatives import is_shifted, shifted_to_zero
from alzray.mri.quality import measure_quality
from alzray.mri.read import from_ras, to_ras
from alzray.mri.register import register_affine, register_warp
from alzray.mri.resample import as_tensor, resample, smooth
from alzray.mri.scaling import scaled
from alzray.mri.scan import Scan, bounding_box
from alzray.mri.steps import Steps
from alzray.mri.strip import (
    extract_brain,
    extract_brain_as_version_1,
    extract_brain_upright,
    looks_stripped,
    mask_of_stripped,
    needs_second_look,
    with_clean_background,
)
from alzray.mri.template import mni_grid

_CROP_MARGIN_VOXELS = 3


@dataclass(frozen=True)
class Preprocessed:
    volume: Scan  # in MNI space, 0 outside the brain
    mask: Scan  # on `volume`'s grid
    native_mask: Scan  # on the grid of the scan as it was stored
    brain: Scan  # stripped and bias-corrected, in the scan's own space and resolution
    to_scan: np.ndarray  # from MNI millimetres to the scan's
    quality: dict[str, float]


def preprocess(scan: Scan, steps: Steps | None = None, *, strip_version: int = 2) -> Preprocessed:
    """Strips the skull, corrects the bias field, registers the brain to MNI space and scales its intensities.

    Args:
        scan: A T1 scan, as `read_scan` returns it.
        steps: Which steps to run, and how. The default is `Steps()`.
        strip_version: 1 finds the brain as alzray 0.1 did, for the models that were trained on that.

    Returns:
        A record of the results. `volume` is the model-ready scan in MNI space, and `mask` is its brain mask.
        `brain` and `native_mask` are the stripped brain and its mask in the scan's own space. `to_scan` is the affine
        from MNI millimetres to the scan's, and `quality` holds the measures of how well the brain fits the template.

    Raises:
        BadFile: No head or brain is found, or the brain lies outside the template's field of view.

    Example:
        >>> import alzray
        >>> result = alzray.preprocess(alzray.read_scan("t1.nii.gz"), alzray.Steps(spacing_mm=2))
        >>> result.volume.data.shape
        (91, 109, 91)
    """
    steps = steps or Steps()
    head = to_ras(scan)
    if strip_version != 1:
        if steps.registration != "none" and is_shifted(head.data):
            head = Scan(shifted_to_zero(head.data), head.affine)
        head = with_clean_background(head)
    is_whole_head = steps.strip and not looks_stripped(head)
    skull, was_turned = None, False
    if not is_whole_head:
        whole_mask = mask_of_stripped(head)
    elif strip_version == 1:
        whole_mask = extract_brain_as_version_1(head)
    else:
        skull = skull_box(head)
        whole_mask, was_turned = extract_brain(head, skull, may_turn=steps.registration != "none")
    # Zeros around a whole head were added later, as by FreeSurfer, and would hide that the scan ends inside the brain.
    scanned = bounding_box(head.data != 0) if skull else tuple(slice(0, side) for side in head.data.shape)
    brain, mask = _crop_and_correct(head.cropped(scanned), whole_mask[scanned], steps.n4)

    to_scan = np.eye(4)
    if steps.registration != "none":
        to_scan = register_affine(brain)
        if skull and not was_turned and needs_second_look(Scan(whole_mask, head.affine), skull, to_scan):
            whole_mask = extract_brain_upright(head, to_scan)
            brain, mask = _crop_and_correct(head.cropped(scanned), whole_mask[scanned], steps.n4)
            to_scan = register_affine(brain)
    mni_volume, mni_mask = _to_mni_space(brain, mask, to_scan, steps)

    quality = measure_quality(brain, mask, head.cropped(scanned), to_scan)
    if steps.registration != "none":  # a scan that came in MNI space has lost its size
        quality["icv_ml"] = intracranial_ml(mask, to_scan, is_own_mask=is_whole_head)
    return Preprocessed(
        volume=mni_volume,
        mask=mni_mask,
        native_mask=from_ras(whole_mask, scan.grid),
        brain=brain,
        to_scan=to_scan,
        quality=quality,
    )


def _crop_and_correct(head: Scan, whole_mask: np.ndarray, n4: bool) -> tuple[Scan, Scan]:
    """Returns the brain and its mask, both cropped. The brain is bias-corrected if `n4` is set."""
    if not (head.data[whole_mask] > 0).any():
        raise BadFile("the brain has no positive voxels; give a T1 magnitude image")
    box = bounding_box(whole_mask, margin=_CROP_MARGIN_VOXELS)
    brain = head.cropped(box)
    mask = Scan(whole_mask, head.affine).cropped(box)
    if n4:
        brain = correct_bias(brain, mask.data)
    return Scan(brain.data * mask.data, brain.affine), mask


def _to_mni_space(brain: Scan, mask: Scan, to_scan: np.ndarray, steps: Steps) -> tuple[Scan, Scan]:
    """Returns the brain, smoothed and scaled, and its mask, both on the output grid."""
    warp = register_warp(brain, to_scan) if steps.registration == "warp" else None
    grid = mni_grid(steps.spacing_mm, steps.shape)
    nearest = steps.interpolation == "nearest"
    inside = resample(mask, grid, to_scan, warp, nearest) > 0.5
    if not inside.any():
        raise BadFile("the brain lies outside the template's field of view")
    volume = resample(brain, grid, to_scan, warp, nearest)
    if steps.smooth_sigma_voxels:
        volume = smooth(as_tensor(volume), [steps.smooth_sigma_voxels] * 3).cpu().numpy()
    volume = scaled(volume, inside, steps.scaling)
    return Scan(volume, grid.affine), Scan(inside, grid.affine)
