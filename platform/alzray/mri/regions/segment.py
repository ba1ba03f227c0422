"""From a stripped, registered brain to its label map, at the scan's own resolution."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path

import fill_voids
import numpy as np
import torch
from safetensors.torch import load_file

from alzray.basics.batching import batched
from alzray.basics.device import default_device
from alzray.mri.regions.atlas import numbers_by_output
from alzray.mri.regions.filling import labelled_coarse_to_fine
from alzray.mri.regions.network import MIRROR, VIEW, RegionsNetwork, normalised
from alzray.mri.resample import as_tensor, grid_points, sample, shrink, smooth, to_unit_cube
from alzray.mri.scan import Scan
from alzray.mri.template import template

WEIGHTS = Path(__file__).with_name("weights.safetensors")
# On a CPU, the features of so few points stay in its cache. A GPU takes about a hemisphere at once.
_POINTS_AT_ONCE = {"cpu": 8192, "cuda": 2**19}
_TRAINING_SPACING_MM = 2.0
_VIEW_BLUR_PER_VOXEL = 0.5  # the sigma of a voxel's own width and of reading between voxels
_POINT_BLUR_PER_VOXEL = 0.29  # the sigma of a voxel's own width


@dataclass(frozen=True)
class Segmentation:
    labels: Scan  # each voxel's MUSE number, or 0
    certainty: float  # the mean probability that the network gave to its labels


@functools.lru_cache(maxsize=1)
def load_network(weights: Path = WEIGHTS) -> RegionsNetwork:
    network = RegionsNetwork()
    network.load_state_dict(load_file(weights))
    return network.to(default_device()).eval()


@torch.no_grad()
def label_regions(brain: Scan, to_scan: np.ndarray, weights: Path = WEIGHTS) -> Segmentation:
    """`to_scan` goes from MNI millimetres to the brain's."""
    reader = _Reader(load_network(weights), brain, to_scan)
    inside = torch.as_tensor(fill_voids.fill(brain.data != 0), device=default_device()).bool()
    labels, certainty = labelled_coarse_to_fine(inside, brain.grid.spacing_mm, reader.labels_at)
    return Segmentation(Scan(labels.cpu().numpy(), brain.affine), certainty)


class _Reader:
    """The network, once it has looked at both hemispheres of a brain."""

    def __init__(self, network: RegionsNetwork, brain: Scan, to_scan: np.ndarray) -> None:
        image = normalised(as_tensor(brain.data))
        for_view = _as_blurred_as_in_training(image, brain, _VIEW_BLUR_PER_VOXEL)
        self._network = network
        self._intensities = _as_blurred_as_in_training(image, brain, _POINT_BLUR_PER_VOXEL)
        self._to_mni_x = as_tensor(np.linalg.inv(to_scan) @ brain.affine)[0]
        self._numbers = torch.as_tensor(numbers_by_output(), device=image.device)
        self._maps, self._to_view = {}, {}
        for is_right in (False, True):
            view_to_scan = (to_scan @ MIRROR if is_right else to_scan) @ VIEW.affine
            view = sample(for_view, grid_points(VIEW.shape, to_unit_cube(brain.grid) @ view_to_scan))
            self._maps[is_right] = batched(network.maps, view[None])
            self._to_view[is_right] = as_tensor(np.linalg.inv(view_to_scan) @ brain.affine)

    def labels_at(self, voxels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The MUSE number of each of the brain's `voxels` (points, 3), and its probability."""
        places = voxels.float()
        intensities = self._intensities[tuple(voxels.T)]
        is_on_the_right = places @ self._to_mni_x[:3] + self._to_mni_x[3] > 0
        labels, certainties = self._numbers.new_empty(len(voxels)), torch.empty_like(intensities)
        for is_right, to_view in self._to_view.items():
            own = torch.nonzero(is_on_the_right == is_right)[:, 0]
            for chunk in own.split(_POINTS_AT_ONCE[voxels.device.type]):
                in_view = places[chunk] @ to_view[:3, :3].T + to_view[:3, 3]
                logits = self._network.read(self._maps[is_right], in_view[None], intensities[chunk][None])[0]
                is_across = logits[:, -1] > 0
                certainties[chunk], outputs = logits[:, :-1].softmax(dim=1).max(dim=1)
                labels[chunk] = self._numbers[outputs, (is_across != is_right).long()]
        return labels, certainties


@functools.cache
def template_regions() -> Scan:
    """The template's own labels, by which places in MNI space are named."""
    return label_regions(shrink(template(), _TRAINING_SPACING_MM), np.eye(4)).labels


def _as_blurred_as_in_training(image: torch.Tensor, brain: Scan, blur_per_voxel: float) -> torch.Tensor:
    spacing_mm = brain.grid.spacing_mm
    missing_mm = blur_per_voxel * np.sqrt(np.maximum(_TRAINING_SPACING_MM**2 - spacing_mm**2, 0))
    return smooth(image, missing_mm / spacing_mm)
