"""Labelling a fine grid from some of its voxels.

The network sees a scan at 2 mm. If it is sure of one label in two close voxels, the voxel between them nearly always
has that label too, and is not put to it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch

_WIDEST_GAP_MM = 2.6  # between two neighbours that may decide what lies between them
_LEAST_CERTAINTY = 0.8  # of each. A thin sheet of cortex or fluid can lie between two that are less sure.

# From voxels (points, 3) to the label of each, and its probability.
Labeller = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


def labelled_coarse_to_fine(
    inside: torch.Tensor, spacing_mm: np.ndarray, labeller: Labeller
) -> tuple[torch.Tensor, float]:
    """The label of each voxel `inside`, with 0 elsewhere, and the mean probability in an even sample of them."""
    steps = 2 ** np.log2(_WIDEST_GAP_MM / spacing_mm).clip(min=0).astype(int)
    labels = torch.zeros_like(inside, dtype=torch.uint8)
    is_sure = torch.zeros_like(inside)

    def thinned(volume: torch.Tensor) -> torch.Tensor:
        return volume[tuple(slice(None, None, step) for step in steps.tolist())]

    def ask_for(is_wanted: torch.Tensor) -> torch.Tensor:
        voxels = torch.nonzero(is_wanted) * torch.as_tensor(steps, device=inside.device)
        found, certainties = labeller(voxels)
        labels[tuple(voxels.T)] = found
        is_sure[tuple(voxels.T)] = certainties >= _LEAST_CERTAINTY
        return certainties

    certainty = float(ask_for(thinned(inside)).mean())
    while steps.max() > 1:
        axis = int(np.argmax(steps * spacing_mm * (steps > 1)))  # the widest gaps that can still be halved
        steps[axis] //= 2
        along_axis = (thinned(volume).movedim(axis, 0) for volume in (labels, is_sure, inside))
        ask_for(_fill_odd_planes(*along_axis).movedim(0, axis))
    return labels, certainty


def _fill_odd_planes(labels: torch.Tensor, is_sure: torch.Tensor, inside: torch.Tensor) -> torch.Tensor:
    """A voxel in an odd plane takes the label of which both its neighbours are sure. Marks those that are left."""
    before, between, after = slice(0, -2, 2), slice(1, -1, 2), slice(2, None, 2)
    is_sure[between] = (labels[before] == labels[after]) & is_sure[before] & is_sure[after] & inside[between]
    labels[between] = labels[before] * is_sure[between]
    is_left = inside & ~is_sure
    is_left[::2] = False
    return is_left
