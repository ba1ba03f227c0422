"""The structures of the brain, with their plain names and their numbers in the MUSE atlas."""

from __future__ import annotations

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

NUMBERS = 256  # a label map is made of bytes


@dataclass(frozen=True)
class Structure:
    name: str
    left: int
    right: int  # the same as `left` for a structure on the midline
    tissue: str  # cortex, nucleus, white or fluid
    lobe: str  # or another group whose total is reported; "" for none

    @property
    def is_paired(self) -> bool:
        return self.left != self.right


def _read_structures() -> tuple[Structure, ...]:
    with Path(__file__).with_name("structures.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return tuple(
        Structure(row["name"], int(row["left"]), int(row["right"]), row["tissue"], row["lobe"]) for row in rows
    )


STRUCTURES = _read_structures()  # the network's outputs are the background and then these, so their order is fixed
BY_NAME = {structure.name: structure for structure in STRUCTURES}


def region_names() -> dict[int, str]:
    """Each MUSE number's name, such as "left hippocampus"."""
    names = {}
    for structure in STRUCTURES:
        if structure.is_paired:
            names[structure.left] = f"left {structure.name}"
            names[structure.right] = f"right {structure.name}"
        else:
            names[structure.left] = structure.name
    return names


def among(*wanted: str) -> np.ndarray:
    """For each MUSE number, whether its structure, tissue or lobe is among `wanted`. Index it with a label map."""
    is_wanted = np.zeros(NUMBERS, dtype=bool)
    for structure in STRUCTURES:
        if {structure.name, structure.tissue, structure.lobe} & set(wanted):
            is_wanted[[structure.left, structure.right]] = True
    return is_wanted


def is_on(side: str) -> np.ndarray:
    """For each MUSE number, whether it lies on the "left" or the "right" `side`."""
    is_there = np.zeros(NUMBERS, dtype=bool)
    is_there[[getattr(structure, side) for structure in STRUCTURES if structure.is_paired]] = True
    return is_there


def numbers_by_output() -> np.ndarray:
    """The MUSE number of each of the network's outputs, as (outputs, 2): on the left, and on the right."""
    return np.array([(0, 0), *((structure.left, structure.right) for structure in STRUCTURES)], dtype=np.uint8)
