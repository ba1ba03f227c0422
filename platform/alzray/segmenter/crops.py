"""The labelled crops that the hippocampus network learns from, and their augmentation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from alzray.models.networks.augment import Draws, warp_grid
from alzray.models.networks.net import Batch
from alzray.models.networks.samples import Stream
from alzray.models.networks.settings import TrainingSettings
from alzray.mri.resample import as_tensor, smooth
from alzray.mri.temporal import CROP_SHAPE

_WARP = TrainingSettings(rotate_degrees=10.0, elastic=0.02, shift=0.05)
_ZOOM_RANGE = (0.9, 1.15)
_BLURRED_SHARE = 0.2
_MAX_BLUR_SIGMA_VOXELS = 1.3
_MAX_LOG_GAMMA = 0.6
_MAX_NOISE_SD = 0.04


def to_crop_shape(volume: np.ndarray) -> np.ndarray:
    """Centres `volume` in `CROP_SHAPE`, by cutting it or by repeating its edge."""
    for axis, side in enumerate(CROP_SHAPE):
        start = (volume.shape[axis] - side) // 2
        volume = volume.take(start + np.arange(side), axis, mode="clip")
    return volume


@dataclass
class LabelledCrops:
    images: np.ndarray  # (crops, X, Y, Z)
    masks: np.ndarray

    def __post_init__(self) -> None:
        self.weights = np.ones(len(self.images))

    def __len__(self) -> int:
        return len(self.images)

    def augmented_stream(self, batches: Sequence[np.ndarray], seeds: np.ndarray) -> Stream:
        """Varies pose, size, contrast, sharpness and noise, as they vary between people and scanners."""
        for indices in batches:
            images, masks = as_tensor(self.images[indices, None]), as_tensor(self.masks[indices, None])
            own_seeds = seeds[indices].tolist()
            images, masks = _vary_geometry(images, masks, Draws(own_seeds, masks.device))
            generators = map(np.random.default_rng, own_seeds)
            varied = [_vary_appearance(image, generator) for image, generator in zip(images, generators, strict=True)]
            yield Batch([torch.stack(varied)]), masks


def _vary_geometry(images: torch.Tensor, masks: torch.Tensor, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
    """Warps and zooms each image together with its mask."""
    pairs = torch.cat([images, masks], dim=1)
    least, most = _ZOOM_RANGE
    zooms = least + (most - least) * (draws.uniform(1, 1, 1, 3) + 1) / 2
    grid = warp_grid(pairs, _WARP, draws) * zooms
    pairs = F.grid_sample(pairs, grid, padding_mode="border", align_corners=True)
    return pairs[:, :1], pairs[:, 1:]


def _vary_appearance(image: torch.Tensor, generator: np.random.Generator) -> torch.Tensor:
    if generator.random() < _BLURRED_SHARE:
        image = smooth(image, generator.uniform(0, _MAX_BLUR_SIGMA_VOXELS, size=3))
    noise = image.new_tensor(generator.standard_normal(image.shape, dtype=np.float32))
    gamma = float(np.exp(generator.uniform(-_MAX_LOG_GAMMA, _MAX_LOG_GAMMA)))
    noise_sd = generator.uniform(0, _MAX_NOISE_SD)
    return image**gamma + noise_sd * noise
