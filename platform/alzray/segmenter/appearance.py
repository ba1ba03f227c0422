"""How a brain's picture varies between scanners, sequences and stripping tools."""

from __future__ import annotations

import numpy as np
import torch

from alzray.mri.regions.network import normalised
from alzray.mri.resample import smooth
from alzray.segmenter.ageing import LabelledBrain, random_field

_FLUID_LEVELS = (0.05, 0.35)  # white matter is 1
_GREY_LEVELS = (0.5, 0.86)
# Where the cortex's inner edge lies on the way from grey to white. It brightens with age, and varies by sequence.
_EDGE_SHARES = (0.45, 0.8)
# With age, grey matter comes near to white in some regions, and only its shape then shows where the cortex lies.
_FADED_SHARE = 0.4
_FADED_GREY_LEVEL = 0.97
_DEEP_GREY_CHANGE = 0.08
_MOST_LOG_BIAS = 0.25
_MOST_NOISE_SD = 0.05
_TIGHT_MASK_SHARE = 0.4
_THICK_SLICE_SHARE = 0.12
_SHARPENED_SHARE = 0.4


def rescanned(brain: LabelledBrain, lesions: torch.Tensor, generator: np.random.Generator) -> torch.Tensor:
    """The brain's image, darkened by `lesions`, with another contrast, sharpness, bias, noise and mask."""
    inside = brain.image > 0
    if generator.random() < _TIGHT_MASK_SHARE:
        inside &= smooth((brain.labels > 0).float(), [1.5] * 3) > generator.uniform(0.1, 0.45)
    image = _resharpened(_with_other_contrast(brain, lesions, generator), generator)
    log_bias = (2 * random_field(image, 24, generator) - 1) * generator.uniform(0, _MOST_LOG_BIAS)
    on_device = torch.Generator(image.device).manual_seed(int(generator.integers(2**31)))
    noise = torch.randn(image.shape, generator=on_device, device=image.device)
    image = image * log_bias.exp() + noise * _MOST_NOISE_SD * generator.random() ** 2
    return normalised(image.clamp(min=1e-3) * inside)


def _with_other_contrast(brain: LabelledBrain, lesions: torch.Tensor, generator: np.random.Generator) -> torch.Tensor:
    """Moves fluid, grey matter and its edge with white matter to new levels, along straight lines."""
    fluid, grey, white = (brain.level(name) for name in ("lateral ventricle", "cortex", "white"))
    image = brain.image - lesions  # only now, since large ones would lower the level of white matter
    new_fluid, new_grey = generator.uniform(*_FLUID_LEVELS), _grey_levels(image, generator)
    edge, new_edge = (grey + white) / 2, new_grey + (1 - new_grey) * generator.uniform(*_EDGE_SHARES)
    below_grey = new_fluid + (image - fluid) * (new_grey - new_fluid) / (grey - fluid)
    below_edge = new_grey + (image - grey) * (new_edge - new_grey) / (edge - grey)
    above_edge = new_edge + (image - edge) * (1 - new_edge) / (white - edge)
    image = torch.where(image < grey, below_grey, torch.where(image < edge, below_edge, above_edge))
    deep_grey = smooth(brain.where("deep grey matter").float(), [0.6] * 3)
    return image + deep_grey * generator.uniform(-_DEEP_GREY_CHANGE, _DEEP_GREY_CHANGE)


def _grey_levels(image: torch.Tensor, generator: np.random.Generator) -> torch.Tensor:
    """The brightness of grey matter around each voxel."""
    usual = torch.full_like(image, generator.uniform(*_GREY_LEVELS))
    if generator.random() >= _FADED_SHARE:
        return usual
    faded = ((random_field(image, 12, generator) - generator.uniform(0.3, 0.6)) * 3).clamp(0, 1)
    return usual + (_FADED_GREY_LEVEL - usual) * faded


def _resharpened(image: torch.Tensor, generator: np.random.Generator) -> torch.Tensor:
    chance = generator.random()
    if chance < _THICK_SLICE_SHARE:
        return smooth(image, generator.permutation([generator.uniform(0.4, 0.9), 0, 0]))
    if chance < _THICK_SLICE_SHARE + _SHARPENED_SHARE:  # most scans are finer than the training heads
        return image + generator.uniform(0, 1) * (image - smooth(image, [0.6] * 3))
    return image
