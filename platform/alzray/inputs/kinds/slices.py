"""The `slices` input: chosen 2D slices of a preprocessed scan or a volume."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from alzray.basics.errors import InputError, did_you_mean
from alzray.basics.settings import listed
from alzray.cohort.visits import Form
from alzray.display.words import joined
from alzray.inputs.contract import MAIN, DerivedInput, Input, Output, Raw
from alzray.mri.regions.atlas import BY_NAME, among
from alzray.mri.scan import Grid, Scan
from alzray.mri.slices import by_entropy, by_pixel_count, padded_square, slices_of, square_shape, stretched

Plane = Literal["axial", "coronal", "sagittal"]
Planes = Annotated[tuple[Plane, ...], BeforeValidator(listed)]


class SlicesInput(DerivedInput):
    version = 7
    ADDED_LATER = {"structure", "square_pixels"}

    source: str
    select: Literal["entropy", "pixel_count", "structure"] = "entropy"
    planes: Planes = Field(("axial", "coronal", "sagittal"), min_length=1)
    segments: Annotated[tuple[int, ...], BeforeValidator(listed)] = Field(tuple(range(4, 13)), min_length=1)
    of_segments: int = Field(15, ge=1)
    count: int = Field(40, ge=1)
    structure: str = "hippocampus"
    square_pixels: bool = True

    @model_validator(mode="after")
    def _segments_exist(self) -> Self:
        if self.select == "entropy" and not all(1 <= segment <= self.of_segments for segment in self.segments):
            raise ValueError(f"`segments` should be from 1 to {self.of_segments}, but are {list(self.segments)}.")
        if not among(self.structure).any():
            raise ValueError(f"`structure`: there is no '{self.structure}'. {did_you_mean(self.structure, BY_NAME)}")
        return self

    def libraries(self) -> tuple[str, ...]:
        return ("torch",) if self.select == "structure" else ()

    def as_of(self, version: str) -> Self | None:
        return self.model_copy(update={"square_pixels": False}) if version == "1" else None

    def source_problem(self, sources: Sequence[Input]) -> str:
        if self.select == "structure" and not sources[0].is_in_mni_space:
            return "`select: structure` needs a source in MNI space, such as an `mri`."
        return ""

    def parts(self) -> dict[str, Form]:
        return dict.fromkeys((MAIN, *self.planes), Form.PICTURE)

    def source_kinds(self) -> tuple[str, ...]:
        return ("mri", "volume", "grey_matter")

    def compute(self, raw: Raw) -> Output:
        source = raw.sources[0]
        volume = np.asarray(source.array[0])
        whole = Grid(source.output.arrays[MAIN].shape[1:], np.array(source.output.facts["affine"]))
        grid = whole.with_shape(volume.shape)  # a part, such as the mask, may have larger voxels
        shape = square_shape(grid) if self.square_pixels else volume.shape
        arrays, positions = {}, {}
        for plane in self.planes:
            slices = slices_of(volume, plane)
            chosen = self._chosen(slices, plane, grid)
            pictures = stretched(slices[chosen], slices_of(np.broadcast_to(0, shape), plane).shape[1:])
            arrays[str(plane)] = padded_square(pictures, max(shape))
            positions[plane] = chosen.tolist()
        return Output({MAIN: np.concatenate(list(arrays.values())), **arrays}, {"positions": positions})

    def described(self) -> str:
        how = {
            "entropy": f"the one of highest entropy in each of {len(self.segments)} of {self.of_segments} segments",
            "pixel_count": f"the {self.count} with the most brain",
            "structure": f"the {self.count} with the most of the template's {self.structure}",
        }
        return f"{joined(self.planes)} slices of {self.source}: {how[self.select]}"

    def _chosen(self, slices: np.ndarray, plane: str, grid: Grid) -> np.ndarray:
        if self.select == "entropy":
            return by_entropy(slices, self.segments, self.of_segments)
        if self.select == "pixel_count":
            return by_pixel_count(slices, self.count)
        from alzray.mri.regions.segment import template_regions
        from alzray.mri.resample import resample

        labels = template_regions()
        inside = slices_of(resample(Scan(among(self.structure)[labels.data], labels.affine), grid) > 0.5, plane)
        holding = int(inside.any(axis=(1, 2)).sum())
        if holding < self.count:
            raise InputError(
                f"only {holding} {plane} slices show the {self.structure}, and `count` is {self.count}. "
                "Lower it, or give the source smaller voxels."
            )
        return by_pixel_count(inside, self.count)
