"""Noisy, time-shifted copies of speech frames, for a classifier's training visits."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from alzray.cohort.visits import Arrays


@dataclass(frozen=True)
class AugmentedFrames(Arrays):
    settings: Mapping[str, float] = field(default_factory=dict)  # copies, noise and shift
    seed: int = 0

    def __getitem__(self, position: int) -> np.ndarray:
        import torch

        from alzray.models.networks.augment import augment
        from alzray.models.networks.settings import TrainingSettings

        windows = np.array(super().__getitem__(position))
        copies = torch.from_numpy(np.tile(windows, (int(self.settings["copies"]), 1, 1)))
        seeds = np.random.default_rng([self.seed, position]).integers(2**31, size=len(copies)).tolist()
        strength = TrainingSettings(noise=self.settings["noise"], shift=self.settings["shift"])
        return np.concatenate([windows, augment(copies, strength, seeds, is_series=True).numpy()])
