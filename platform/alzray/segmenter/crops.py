"""The labelled crops that the hippocampus network learns from, and their augmentation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from alzray.models.networks.augment import warp_grid
from alzray.models.networks.net import Batch
from alzray.models.networks.settings import TrainingSettings
from alzray.mri.resample import smooth
from alzray.mri.temporal import CROP_SHAPE

_WARP = TrainingSettings(rotate_degrees=10.0, elastic=0.02, shift=0.05)
_BLURRED_SHARE = 0.2


def to_crop_shape(volume: np.ndarray) -> np.ndarray:
    """Centred in `CROP_SHAPE`, by cutting or by repeating the edge."""
    for axis, side in enumerate(CROP_SHAPE):
        volume = volume.take(np.arange(side) + (volume.shape[axis] - side) // 2, axis, mode="clip")
    return volume


@dataclass
class LabelledCrops:
    images: np.ndarray  # (crops, X, Y, Z)
    masks: np.ndarray

    def __post_init__(self) -> None:
        self.weights = np.ones(len(self.images))

    def __len__(self) -> int:
        return len(self.images)

    def read(self, indices: np.ndarray) -> tuple[Batch, torch.Tensor]:
        images, masks = (torch.from_numpy(part[indices, None]).float() for part in (self.images, self.masks))
        return Batch([images]), masks

    def augmented(self, batch: Batch, targets: torch.Tensor, seeds: Sequence[int]) -> tuple[Batch, torch.Tensor]:
        """Pose, size, contrast, sharpness and noise vary as they do between people and scanners."""
        draws = [np.random.default_rng(seed) for seed in seeds]
        both = torch.cat([batch.arrays[0], targets], dim=1)
        zoom = both.new_tensor(np.array([draw.uniform(0.9, 1.15, (1, 1, 1, 3)) for draw in draws]))
        both = F.grid_sample(both, warp_grid(both, _WARP, draws) * zoom, padding_mode="border", align_corners=True)
        images = []
        for image, draw in zip(both[:, :1], draws, strict=True):
            image = smooth(image, draw.uniform(0, 1.3, 3)) if draw.random() < _BLURRED_SHARE else image
            noise = image.new_tensor(draw.standard_normal(image.shape, dtype=np.float32))
            images.append(image ** float(np.exp(draw.uniform(-0.6, 0.6))) + draw.uniform(0, 0.04) * noise)
        return Batch([torch.stack(images)]), both[:, 1:]
