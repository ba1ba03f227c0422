"""Each voxel's fractions of grey matter and white matter, from a stripped T1 scan. The rest is fluid."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch

from alzray.basics.errors import BadFile
from alzray.mri.regions.atlas import among
from alzray.mri.resample import as_tensor, smooth
from alzray.mri.scan import Grid, Scan

_DENOISING_SIGMA_MM = 0.5
# An intensity this near to a tissue's level, as a share of the way to the next, is that tissue alone.
# Noise would otherwise always take some of a pure voxel away.
_PURE_WITHIN = 0.25
# Without labels, grey matter is taken to lie this far from fluid to white matter. The middle mean of a clustering
# would move with the amount of grey matter, and so hide a part of any loss.
_GREY_LEVEL = 0.55
_GAIN_SIGMA_MM = 15.0
_GAIN_PRIOR = 0.01  # where a smaller share than this is white matter, the gain goes back to 1
# Cortex spreads the rise from fluid to white matter over several mm. A steeper edge, as around a ventricle, has the
# brightness of grey matter and holds none. In shares of the rise per mm: the steepest cortex, and the flattest edge.
_STEEPEST_CORTEX, _FLATTEST_EDGE = 0.25, 0.375
_HEALTHY_WHITE_PERCENTILE = 80
_QUANTILES = 2000
_CLUSTERING_STEPS = 50
_TRIMMED_SHARE = 0.005  # at each end, for vessels and the like


@dataclass(frozen=True)
class Levels:
    """The intensities of the pure tissues."""

    fluid: float
    grey: float
    white: float

    @property
    def are_those_of_a_t1(self) -> bool:
        return self.fluid < self.grey < self.white


@dataclass(frozen=True)
class Tissue:
    grey: Scan
    white: Scan

    def volumes_ml(self, whole_ml: float) -> dict[str, float]:
        """Fluid is what they leave of `whole_ml`."""
        voxel_ml = self.grey.grid.voxel_ml
        grey, white = (float(own.data.sum(dtype=np.float64)) * voxel_ml for own in (self.grey, self.white))
        return {"grey_matter": grey, "white_matter": white, "fluid": whole_ml - grey - white}


def tissue_of_labelled(brain: Scan, labels: np.ndarray) -> Tissue:
    """Intensity decides in and beside the cortex, and the MUSE `labels` elsewhere.

    So a dark lesion of the white matter, the rim of a ventricle and the dura do not pass for grey matter.
    """
    levels = levels_of_labelled(brain, labels)
    if not levels.are_those_of_a_t1:
        raise BadFile("fluid, grey matter and white matter do not rise in brightness, as they do in a T1 scan")
    white_matter = brain.data[::2, ::2][among("cerebral white matter")[labels[::2, ::2]]]
    levels = replace(levels, white=float(np.median(white_matter[~is_lesion(white_matter, levels.grey)])))
    grey, white = _fractions(*_denoised(brain, levels.fluid), levels)

    def marked(*wanted: str) -> torch.Tensor:
        return torch.as_tensor(among(*wanted).take(labels), device=grey.device)

    # The cerebellum's cortex is brighter than the cerebrum's, so intensity only tells it from fluid.
    in_cerebellar_cortex = marked("cerebellum") & marked("cortex")
    grey, white = grey + white * in_cerebellar_cortex, white * ~in_cerebellar_cortex
    by_label = ~touching(marked("cortex", "hippocampus", "amygdala"))
    is_deep_grey = marked("deep grey matter")  # too bright for intensity to tell it from a mixture
    grey = torch.where(by_label | is_deep_grey, is_deep_grey.float(), grey)
    white = torch.where(by_label | is_deep_grey, marked("white").float(), white)
    return _as_tissue(grey, white, brain)


def tissue_of_stripped(brain: Scan) -> Tissue:
    """By intensity alone, for any part of a brain, in any units. Only the background is 0."""
    levels = _clustered_levels(brain.data[brain.data != 0])
    image, inside = _denoised(brain, levels.fluid)
    for _ in range(2):
        image = _with_even_white_matter(image, levels, brain.grid)
        levels = _clustered_levels(image[inside].cpu().numpy())
    grey, white = _fractions(image, inside, levels)

    share = (image - levels.fluid) / (levels.white - levels.fluid)
    is_edge = _ramp(_steepness(share, brain.grid), _STEEPEST_CORTEX, _FLATTEST_EDGE)
    return _as_tissue(grey * (1 - is_edge), torch.lerp(white, share.clamp(0, 1) * inside, is_edge), brain)


def levels_of_labelled(brain: Scan, labels: np.ndarray) -> Levels:
    """NaN for a tissue that has no voxel."""
    image, numbers = brain.data[::2, ::2], labels[::2, ::2]

    def level(tissue: str, percentile: int) -> float:
        values = image[among(tissue)[numbers]]
        return float(np.percentile(values, percentile)) if len(values) else np.nan

    # Half of a narrow ventricle is rim, which is partly tissue.
    return Levels(level("fluid", 25), level("cortex", 50), level("cerebral white matter", 50))


def is_lesion(white_matter: np.ndarray, grey: float) -> np.ndarray:
    """Marks the intensities of white matter that are nearer to `grey` than to its healthy part.

    In the old, lesions can fill half of it. They would darken its level, and so thin the cortex.
    """
    healthy = np.percentile(white_matter, _HEALTHY_WHITE_PERCENTILE)
    return np.asarray((white_matter < (grey + healthy) / 2) & (grey < healthy))


def touching(mask: torch.Tensor) -> torch.Tensor:
    """The voxels that are in `mask` or share a face with it."""
    near = mask.clone()
    for axis in range(3):
        near |= mask.roll(1, dims=axis) | mask.roll(-1, dims=axis)
    return near


def _clustered_levels(values: np.ndarray) -> Levels:
    """Fluid and white matter are the medians of the outer two of three clusters."""
    quantiles = np.quantile(values, np.linspace(_TRIMMED_SHARE, 1 - _TRIMMED_SHARE, _QUANTILES))
    means = np.linspace(quantiles[0], quantiles[-1], 7)[1::2]
    for _ in range(_CLUSTERING_STEPS):
        clusters = np.split(quantiles, np.searchsorted(quantiles, (means[:-1] + means[1:]) / 2))
        if not all(map(len, clusters)):
            raise BadFile("its intensities do not fall into three tissues. Is it a mask, and no T1 scan?")
        means = np.array([cluster.mean() for cluster in clusters])
    fluid, white = float(np.median(clusters[0])), float(np.median(clusters[-1]))
    return Levels(fluid, fluid + _GREY_LEVEL * (white - fluid), white)


def _denoised(brain: Scan, fluid: float) -> tuple[torch.Tensor, torch.Tensor]:
    """The image with fluid for its background, and where the brain is."""
    image = as_tensor(brain.data)
    inside = image != 0
    return smooth(torch.where(inside, image, fluid), _DENOISING_SIGMA_MM / brain.grid.spacing_mm), inside


def _with_even_white_matter(image: torch.Tensor, levels: Levels, grid: Grid) -> torch.Tensor:
    """Removes a slow change in brightness. Unlike N4, it does not need the scan's own zero."""
    is_white = (~touching(image < (levels.grey + levels.white) / 2)).float()
    above_fluid = (image - levels.fluid) / (levels.white - levels.fluid)
    usual = (above_fluid * is_white).sum() / is_white.sum() if is_white.any() else 1.0
    total, weight = smooth(torch.stack([above_fluid / usual * is_white, is_white]), _GAIN_SIGMA_MM / grid.spacing_mm)
    return levels.fluid + (image - levels.fluid) * (weight + _GAIN_PRIOR) / (total + _GAIN_PRIOR)


def _steepness(image: torch.Tensor, grid: Grid) -> torch.Tensor:
    """Per mm."""
    axes = [axis for axis in range(3) if image.shape[axis] > 1]
    slopes = torch.gradient(image, spacing=grid.spacing_mm[axes].tolist(), dim=axes)
    return torch.stack(slopes).square().sum(dim=0).sqrt()


def _fractions(image: torch.Tensor, inside: torch.Tensor, levels: Levels) -> tuple[torch.Tensor, torch.Tensor]:
    """A voxel between two levels is a mixture of those two tissues."""

    def share_of_brighter(darker: float, brighter: float) -> torch.Tensor:
        margin = _PURE_WITHIN * (brighter - darker)
        return _ramp(image, darker + margin, brighter - margin) * inside

    white = share_of_brighter(levels.grey, levels.white)
    return share_of_brighter(levels.fluid, levels.grey) - white, white


def _ramp(values: torch.Tensor, low: float, high: float) -> torch.Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)


def _as_tissue(grey: torch.Tensor, white: torch.Tensor, brain: Scan) -> Tissue:
    return Tissue(Scan(grey.cpu().numpy(), brain.affine), Scan(white.cpu().numpy(), brain.affine))
