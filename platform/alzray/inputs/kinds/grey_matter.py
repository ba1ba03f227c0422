"""The `grey_matter` input: the map of voxel-based morphometry, and the totals of the three tissues."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import Field

from alzray.cohort.visits import Form
from alzray.inputs.contract import HEAD_SIZE, MAIN, DerivedInput, Input, Output, Raw, name_among
from alzray.inputs.kinds.mri import brain_of, size_problem
from alzray.inputs.kinds.regions import RegionsInput, labels_of
from alzray.inputs.kinds.volume import StoredGrid, VolumeInput
from alzray.mri.scan import Grid, Scan

TOTALS = "totals"
_DEFAULT_SPACING_MM = 3.0


class GreyMatterInput(DerivedInput):
    version = 7
    NOT_IN_IDENTITY = {"regions", "grid"}
    PLACES = {"source", "regions", "grid"}

    source: str
    spacing_mm: float | None = Field(None, ge=1, le=12)
    fwhm_mm: float = Field(8.0, ge=0, le=20)
    # `with_helpers` sets one of these two.
    regions: str | None = None  # the input that labels the brains of an `mri` source
    grid: StoredGrid | None = None  # that of a `volume` source

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source, self.regions) if self.regions else (self.source,)

    def with_helpers(self, inputs: Mapping[str, Input]) -> tuple[Self, dict[str, Input]]:
        source = inputs[self.source]
        if isinstance(source, VolumeInput):
            return self.model_copy(update={"grid": source.grid}), {}
        regions = RegionsInput(kind="regions", source=self.source)
        name = name_among(inputs, regions)
        return self.model_copy(update={"regions": name}), {name: regions}

    def libraries(self) -> tuple[str, ...]:
        return ("torch", "nilearn")

    def parts(self) -> dict[str, Form]:
        if self.regions:
            return {MAIN: Form.VOLUME, TOTALS: Form.VECTOR, HEAD_SIZE: Form.VECTOR}
        return {MAIN: Form.VOLUME, TOTALS: Form.VECTOR}

    def source_kinds(self) -> tuple[str, ...]:
        return ("mri", "volume")

    def source_problem(self, sources: Sequence[Input]) -> str:
        if "." in self.source:
            return f"give the scan itself as the source, and not its part '{self.source}'."
        if isinstance(sources[0], VolumeInput) and self.spacing_mm:
            return "the map of a `volume` lies on that volume's grid. Set `spacing_mm` there."
        return size_problem(sources[0])

    @property
    def is_in_mni_space(self) -> bool:
        return self.regions is not None

    def output_grid(self) -> Grid:
        from alzray.mri.template import mni_grid

        if self.grid:
            return self.grid.as_grid()
        return mni_grid(self.spacing_mm or _DEFAULT_SPACING_MM)

    def compute(self, raw: Raw) -> Output:
        if self.regions:
            return self._of_head(raw.sources[0].output, raw.sources[1].output)
        return self._of_volume(raw.sources[0].output)

    def described(self) -> str:
        smoothing = f"smoothed by {self.fwhm_mm:g} mm (FWHM)"
        if not self.regions:
            return f"each voxel's fraction of grey matter in {self.source}, {smoothing}"
        return (
            f"the grey matter of {self.source}, warped to the ICBM 2009a template, modulated, and {smoothing}, "
            f"in voxels of {self.spacing_mm or _DEFAULT_SPACING_MM:g} mm"
        )

    def _of_head(self, scan: Output, found: Output) -> Output:
        from alzray.mri.morphometry import modulated_grey_matter
        from alzray.mri.tissue import tissue_of_labelled

        brain, to_scan = brain_of(scan)
        tissue = tissue_of_labelled(brain, labels_of(scan, found).data)
        head_ml = scan.facts["quality"]["icv_ml"]
        volumes = tissue.volumes_ml(head_ml)
        totals = {f"{name}_ml": volume for name, volume in volumes.items()}
        totals |= {f"{name}_per_icv": volume / head_ml for name, volume in volumes.items()}
        vectors = Output.of_named({TOTALS: totals, HEAD_SIZE: {"icv_ml": head_ml}})
        return _with_map(vectors, modulated_grey_matter(tissue, to_scan, self.output_grid(), self.fwhm_mm))

    def _of_volume(self, volume: Output) -> Output:
        from alzray.mri.morphometry import smoothed, without_tails
        from alzray.mri.negatives import without_ringing
        from alzray.mri.scaling import with_zero_background
        from alzray.mri.tissue import tissue_of_stripped

        voxels = without_ringing(with_zero_background(np.array(volume.arrays[MAIN][0])))
        brain = Scan(voxels, np.array(volume.facts["affine"]))
        tissue = tissue_of_stripped(brain)
        volumes = tissue.volumes_ml(int(np.count_nonzero(brain.data)) * brain.grid.voxel_ml)
        vectors = Output.of_named({TOTALS: {f"{name}_ml": volume for name, volume in volumes.items()}})
        return _with_map(vectors, without_tails(smoothed(tissue.grey, self.fwhm_mm)))


def _with_map(vectors: Output, grey: Scan) -> Output:
    return Output({MAIN: grey.data[None], **vectors.arrays}, vectors.facts | {"affine": grey.affine.tolist()})
