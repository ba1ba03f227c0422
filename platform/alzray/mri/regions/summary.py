"""A map in MNI space, summed by named region."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from alzray.mri.regions.atlas import NUMBERS, region_names
from alzray.mri.regions.segment import template_regions
from alzray.mri.resample import resample
from alzray.mri.scan import Scan

OUTSIDE = "outside the brain's regions"


@dataclass(frozen=True)
class RegionSum:
    name: str
    share: float  # of the whole map
    density: float  # its mean, over the mean of all the regions


def sums_by_region(heat: Scan) -> list[RegionSum]:
    """The densest first. `heat` has no negative value."""
    atlas = template_regions()
    numbers = atlas.data.ravel()
    sums = np.bincount(numbers, resample(heat, atlas.grid).ravel(), minlength=NUMBERS)
    sizes = np.bincount(numbers, minlength=NUMBERS)
    mean = max(sums[1:].sum() / sizes[1:].sum(), np.finfo(float).tiny)
    found = [
        RegionSum(name, float(sums[number] / sums.sum()), float(sums[number] / sizes[number] / mean))
        for number, name in (region_names() | {0: OUTSIDE}).items()
        if sizes[number]
    ]
    return sorted(found, key=lambda region: -region.density)
