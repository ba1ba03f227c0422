"""The cortex's two edges and the ventricles' walls, drawn by the scan's own intensities.

The network learnt from labels at 2 mm. It leaves the innermost cortex to the white matter, the more so where contrast
has faded with age, which would pass for atrophy. It rounds off a thin cortex beside wide sulci, and misses fluid that
is narrower than those voxels.
"""

from __future__ import annotations

import math

import numpy as np

from alzray.mri.regions.atlas import NUMBERS, among
from alzray.mri.resample import as_tensor, smooth
from alzray.mri.scan import Scan, bounding_box
from alzray.mri.tissue import is_lesion, levels_of_labelled

# A darker voxel further inside the white matter is a lesion. Two voxels of 1.25 mm are within it, however they round.
_REACH_MM = 2.501
_SURFACE_REACH_MM = 1.251  # one voxel. The dura, further out, is as bright as the cortex.
_LEVEL_SPACING_MM = 2.0
_LEVEL_SIGMA_MM = 10.0
_PURITY_SIGMA_MM = 1.5
_MOST_OF_ANOTHER_TISSUE = 0.05  # around a pure voxel
_LEVEL_PRIOR = 1e-3  # far from any pure white matter, its level is the whole brain's


def with_cortex_to_its_edge(labels: Scan, brain: Scan) -> Scan:
    """White matter beside the cortex joins it, if it is nearer to the cortex's brightness than to its own."""
    is_cortex = among("cortex") & ~among("cerebellum")
    is_white = among("cerebral white matter")
    steps = np.maximum(np.round(_LEVEL_SPACING_MM / brain.grid.spacing_mm), 1).astype(int)
    thinned = tuple(slice(None, None, step) for step in steps)
    image, numbers, spacing_mm = brain.data[thinned], labels.data[thinned], brain.grid.spacing_mm * steps
    pure_white = is_white[numbers] & _clear_of(is_cortex[numbers], spacing_mm)
    # More of a thin cortex is partly fluid. Counting that part would darken the level, and thin the cortex further.
    pure_cortex = is_cortex[numbers] & _clear_of(numbers == 0, spacing_mm)
    if not (pure_white.any() and pure_cortex.any()):  # the verdict on the segmentation says what is wrong
        return labels

    pure_white[pure_white] = ~is_lesion(image[pure_white], float(np.median(image[pure_cortex])))
    white_level = _level_nearby(image, pure_white, spacing_mm)
    grey_share = np.median(image[pure_cortex] / white_level[pure_cortex])
    voxels = np.argwhere(is_white[labels.data])
    is_dark = brain.data[tuple(voxels.T)] < white_level[tuple((voxels // steps).T)] * (1 + grey_share) / 2
    return Scan(_grown(labels, is_cortex, voxels[is_dark]), labels.affine)


def with_cortex_to_its_surface(labels: Scan, brain: Scan) -> Scan:
    """What has no label beside the cortex joins it, if it is nearer to the cortex's brightness than to the fluid's."""
    levels = levels_of_labelled(brain, labels.data)
    if not levels.are_those_of_a_t1:  # the verdict on the segmentation says what is wrong
        return labels
    is_bright = (brain.data != 0) & (brain.data > (levels.fluid + levels.grey) / 2)
    voxels = np.argwhere(is_bright & (labels.data == 0))
    return Scan(_grown(labels, among("cortex"), voxels, _SURFACE_REACH_MM), labels.affine)


def with_ventricles_to_their_edge(labels: Scan, brain: Scan) -> Scan:
    """Tissue beside a ventricle joins it, if it is nearer to the fluid's brightness than to its own."""
    levels = levels_of_labelled(brain, labels.data)
    if not levels.are_those_of_a_t1:  # the verdict on the segmentation says what is wrong
        return labels
    darkest = np.full(NUMBERS, -np.inf, dtype=np.float32)  # that a voxel with each number can be
    darkest[among("cortex", "nucleus")] = (levels.fluid + levels.grey) / 2
    darkest[among("white")] = (levels.fluid + levels.white) / 2
    darkest[among("hippocampus")] = -np.inf  # its own network has seen it at 1 mm

    is_fluid = among("fluid")
    box = bounding_box(is_fluid[labels.data], margin=math.ceil(_REACH_MM / brain.grid.spacing_mm.min()))
    around = labels.cropped(box)
    numbers = labels.data.copy()
    numbers[box] = _grown(around, is_fluid, np.argwhere(brain.data[box] < darkest[around.data]))
    return Scan(numbers, labels.affine)


def _grown(labels: Scan, is_growing: np.ndarray, voxels: np.ndarray, reach_mm: float = _REACH_MM) -> np.ndarray:
    """The regions whose numbers `is_growing` marks spread through `voxels`, as far as `reach_mm`."""
    spacing_mm = labels.grid.spacing_mm
    numbers = np.pad(labels.data, 1)  # so that every voxel has six neighbours
    way_mm = np.full(numbers.shape, np.inf, dtype=np.float32)
    way_mm[is_growing[numbers]] = 0
    for _ in range(int(reach_mm / spacing_mm.min())):
        _take_nearest_label(numbers, way_mm, voxels + 1, spacing_mm, reach_mm)
    return numbers[1:-1, 1:-1, 1:-1].copy()


def _clear_of(tissue: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    return (smooth(as_tensor(tissue), _PURITY_SIGMA_MM / spacing_mm) < _MOST_OF_ANOTHER_TISSUE).cpu().numpy()


def _level_nearby(image: np.ndarray, tissue: np.ndarray, spacing_mm: np.ndarray) -> np.ndarray:
    """The brightness of `tissue` near each voxel."""
    total, weight = smooth(as_tensor(np.stack([image * tissue, tissue])), _LEVEL_SIGMA_MM / spacing_mm).cpu().numpy()
    return (total + _LEVEL_PRIOR * image[tissue].mean()) / (weight + _LEVEL_PRIOR)


def _take_nearest_label(
    numbers: np.ndarray, way_mm: np.ndarray, voxels: np.ndarray, spacing_mm: np.ndarray, reach_mm: float
) -> None:
    """Each of `voxels` takes the label of the neighbour through which its way to a growing region is shortest."""
    offsets = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    neighbours = voxels[:, None] + offsets
    ways = way_mm[tuple(neighbours.T)].T + np.tile(spacing_mm, 2)
    nearest = neighbours[np.arange(len(voxels)), ways.argmin(axis=1)]
    shortest = ways.min(axis=1)
    is_reached = shortest <= reach_mm
    reached = tuple(voxels[is_reached].T)
    numbers[reached] = numbers[tuple(nearest[is_reached].T)]
    way_mm[reached] = shortest[is_reached]
