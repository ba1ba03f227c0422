"""The hippocampi in a label map come from their own network, which works at 1 mm and follows atrophy better."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from alzray.mri.hippocampus.segment import label_map, probabilities
from alzray.mri.regions.atlas import BY_NAME
from alzray.mri.scan import Scan

_MARGIN_VOXELS = 2


def with_own_hippocampi(labels: Scan, crops: np.ndarray, to_scan: np.ndarray) -> Scan:
    """What `labels` alone called hippocampus goes to the nearest other label. `crops` are the temporal ones."""
    hippocampus = BY_NAME["hippocampus"]
    sides = label_map(probabilities(crops), to_scan, labels.grid).data
    numbers = labels.data.copy()
    was_hippocampus = np.isin(numbers, [hippocampus.left, hippocampus.right])
    if was_hippocampus.any():
        (tight,) = ndimage.find_objects(was_hippocampus.astype(np.uint8))
        box = tuple(slice(max(axis.start - _MARGIN_VOXELS, 0), axis.stop + _MARGIN_VOXELS) for axis in tight)
        nearest = ndimage.distance_transform_edt(
            was_hippocampus[box], labels.grid.spacing_mm, return_distances=False, return_indices=True
        )
        numbers[box] = numbers[box][tuple(nearest)]
    numbers[sides == 1] = hippocampus.left
    numbers[sides == 2] = hippocampus.right
    return Scan(numbers, labels.affine)
