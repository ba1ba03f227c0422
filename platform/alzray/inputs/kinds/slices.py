"""The `slices` input: chosen 2D slices of a preprocessed scan or a volume."""

from __future__ import annotations

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from alzray.basics.settings import listed
from alzray.cohort.visits import Form
from alzray.inputs.contract import MAIN, DerivedInput, Output, Raw
from alzray.mri.slices import by_entropy, by_pixel_count, padded_square, slices_of

Plane = Literal["axial", "coronal", "sagittal"]
Planes = Annotated[tuple[Plane, ...], BeforeValidator(listed)]


class SlicesInput(DerivedInput):
    version = 1

    source: str
    select: Literal["entropy", "pixel_count"] = "entropy"
    planes: Planes = Field(("axial", "coronal", "sagittal"), min_length=1)
    segments: Annotated[tuple[int, ...], BeforeValidator(listed)] = Field(tuple(range(4, 13)), min_length=1)
    of_segments: int = Field(15, ge=1)
    count: int = Field(40, ge=1)

    @model_validator(mode="after")
    def _segments_exist(self) -> Self:
        if self.select == "entropy" and not all(1 <= segment <= self.of_segments for segment in self.segments):
            raise ValueError(f"`segments` should be from 1 to {self.of_segments}, but are {list(self.segments)}.")
        return self

    def parts(self) -> dict[str, Form]:
        return dict.fromkeys((MAIN, *self.planes), Form.PICTURE)

    def source_kinds(self) -> tuple[str, ...]:
        return ("mri", "volume", "grey_matter")

    def compute(self, raw: Raw) -> Output:
        volume = np.asarray(raw.sources[0].array[0])
        arrays, positions = {}, {}
        for plane in self.planes:
            slices = slices_of(volume, plane)
            if self.select == "entropy":
                chosen = by_entropy(slices, self.segments, self.of_segments)
            else:
                chosen = by_pixel_count(slices, self.count)
            arrays[str(plane)] = padded_square(slices[chosen], max(volume.shape))
            positions[plane] = chosen.tolist()
        return Output({MAIN: np.concatenate(list(arrays.values())), **arrays}, {"positions": positions})
