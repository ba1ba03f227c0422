"""The volumes of regions and of their groups, by name."""

from __future__ import annotations

import functools

import numpy as np

from alzray.mri.regions.atlas import NUMBERS, STRUCTURES, Structure
from alzray.mri.scan import Scan

# The medial temporal lobe, where atrophy starts; the temporal and parietal cortex that thins next (Dickerson et al.,
# 2009); and the ventricles, which widen as these shrink.
ALZHEIMER_STRUCTURES = (
    "hippocampus",
    "amygdala",
    "entorhinal cortex",
    "parahippocampal gyrus",
    "fusiform gyrus",
    "inferior temporal gyrus",
    "middle temporal gyrus",
    "temporal pole",
    "angular gyrus",
    "precuneus",
    "temporal horn",
    "lateral ventricle",
)

Groups = dict[str, list[int]]  # by a name such as left_hippocampus, its MUSE numbers


@functools.cache
def regions() -> Groups:
    return {name: [number] for structure in STRUCTURES for name, number in _sides(structure.name, structure).items()}


@functools.cache
def alzheimer_regions() -> Groups:
    names = [_as_name(f"{side} {structure}") for structure in ALZHEIMER_STRUCTURES for side in ("left", "right")]
    return {name: regions()[name] for name in names}


@functools.cache
def lobes() -> Groups:
    """Each lobe or other group on each side, and on both with its midline. A lobe is its grey matter."""
    groups: Groups = {}
    for structure in STRUCTURES:
        if not structure.lobe:
            continue
        groups.setdefault(_as_name(structure.lobe), []).extend({structure.left, structure.right})
        if structure.is_paired:
            for name, number in _sides(structure.lobe, structure).items():
                groups.setdefault(name, []).append(number)
    return groups


def volumes_ml(labels: Scan) -> dict[str, float]:
    """Of every region and lobe, and of the brain without its ventricles."""
    by_number = np.bincount(labels.data.ravel(), minlength=NUMBERS) * labels.grid.voxel_ml
    measured = {name: float(by_number[numbers].sum()) for name, numbers in (regions() | lobes()).items()}
    return measured | {"brain": float(by_number[1:].sum()) - measured["ventricles"]}


def _sides(name: str, structure: Structure) -> dict[str, int]:
    if not structure.is_paired:
        return {_as_name(name): structure.left}
    return {_as_name(f"left {name}"): structure.left, _as_name(f"right {name}"): structure.right}


def _as_name(words: str) -> str:
    return words.replace(" ", "_")
