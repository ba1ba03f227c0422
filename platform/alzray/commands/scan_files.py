"""The images and tables that `alzray preprocess` and `alzray segment` write of each scan."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from alzray.inputs.cache import Entry
from alzray.inputs.contract import HEAD_SIZE, MAIN, Input, Output, named_numbers
from alzray.inputs.jobs import Job
from alzray.inputs.kinds.grey_matter import TOTALS, GreyMatterInput
from alzray.inputs.kinds.hippocampus import HippocampusInput
from alzray.inputs.kinds.mri import brain_of, native_grid
from alzray.inputs.kinds.regions import RegionsInput, labels_of
from alzray.mri.scan import Grid, Scan
from alzray.store.place import Place

SCAN = "scan"
_MAP_SPACING_MM = 1.5  # SPM's and CAT12's


@dataclass(frozen=True)
class Export(Job):
    """Writes one scan's results from the cache as NIfTI files."""

    COMMAND: ClassVar[str]
    ENDINGS: ClassVar[tuple[str, ...]]
    DERIVED_INPUTS: ClassVar[dict[str, Input]] = {}
    TABLES: ClassVar[tuple[str, ...]] = ()

    files: list[Place]
    entries: dict[str, Entry]  # of `SCAN` and of `DERIVED_INPUTS`

    @classmethod
    def file_names(cls, name: str) -> list[str]:
        return [f"{name}_{ending}.nii.gz" for ending in cls.ENDINGS]

    @classmethod
    def measures(cls, entries: Mapping[str, Entry]) -> dict[str, dict[str, float]]:
        """One scan's numbers for each of `TABLES`."""
        return {}

    def images(self, scan: Output, native: Grid) -> list[Scan]:
        """One for each of `ENDINGS`."""
        raise NotImplementedError

    @property
    def first_file(self) -> Place:
        return self.files[0]

    def run(self) -> None:
        from alzray.mri.read import write_scan

        scan = self.entries[SCAN].read()
        native = native_grid(scan.facts)
        for image, file in zip(self.images(scan, native), self.files, strict=True):
            with file.writing() as draft:
                write_scan(image, draft)


class Preprocessed(Export):
    COMMAND = "preprocess"
    ENDINGS = ("mni", "mask")

    def images(self, scan: Output, native: Grid) -> list[Scan]:
        mask = np.unpackbits(scan.arrays["native_mask"], count=math.prod(native.shape)).reshape(native.shape)
        return [_main_volume(scan), Scan(mask, native.affine)]


class Segmented(Export):
    COMMAND = "segment"
    ENDINGS = ("hippocampus", "regions", "gm", "grey_percent", "white_percent")
    DERIVED_INPUTS = {
        "hippocampus": HippocampusInput(kind="hippocampus", source=SCAN),
        "regions": RegionsInput(kind="regions", source=SCAN),
        "grey matter": GreyMatterInput(kind="grey_matter", source=SCAN, spacing_mm=_MAP_SPACING_MM),
    }
    TABLES = ("volumes", "regions")

    @classmethod
    def measures(cls, entries: Mapping[str, Entry]) -> dict[str, dict[str, float]]:
        totals = named_numbers(entries["grey matter"].read(), [HEAD_SIZE, TOTALS])
        regions = named_numbers(entries["regions"].read(), ["ml", "all", "lobes"])
        return {"volumes": entries["hippocampus"].facts()["volumes"], "regions": totals | regions}

    def images(self, scan: Output, native: Grid) -> list[Scan]:
        from alzray.mri.hippocampus.segment import label_map
        from alzray.mri.resample import resample
        from alzray.mri.tissue import tissue_of_labelled

        def as_bytes_on_own_grid(image: Scan) -> Scan:
            voxels = np.zeros(native.shape, dtype=np.uint8)
            box = native.box_around(image.grid)
            voxels[box] = resample(image, native.cropped(box), nearest=True).round()
            return Scan(voxels, native.affine)

        brain, to_scan = brain_of(scan)
        labels = labels_of(scan, self.entries["regions"].read())
        tissue = tissue_of_labelled(brain, labels.data)
        return [
            label_map(np.array(self.entries["hippocampus"].read().arrays["probabilities"]), to_scan, native),
            as_bytes_on_own_grid(labels),
            _main_volume(self.entries["grey matter"].read()),
            as_bytes_on_own_grid(Scan(100 * tissue.grey.data, brain.affine)),
            as_bytes_on_own_grid(Scan(100 * tissue.white.data, brain.affine)),
        ]


def _main_volume(output: Output) -> Scan:
    return Scan(np.asarray(output.arrays[MAIN][0]), np.array(output.facts["affine"]))
