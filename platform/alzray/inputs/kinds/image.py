"""The `image` input: a 2D slice stored as a picture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from pydantic import Field

from alzray.cohort.visits import Form
from alzray.inputs.contract import MAIN, FileInput, Output, Raw

ODD_SIZE = "odd_size"  # a fact about a picture, for what cannot take every size


class ImageInput(FileInput):
    version = 2
    ADDED_LATER = {"as_version_1"}
    NOT_IN_IDENTITY = {"usual_sides"}

    side: int | None = Field(None, ge=8, le=4096)
    usual_sides: tuple[int, ...] | None = None  # those of the cohort's pictures, the shorter first
    as_version_1: bool = False  # for stored models; see `as_of`

    def libraries(self) -> tuple[str, ...]:
        return ("pillow",)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.PICTURE}

    def settled(self, files: Sequence[Path]) -> Self:
        from alzray.mri.pictures import sides_if_readable

        if self.side:
            return self
        counts = Counter(filter(None, map(sides_if_readable, files)))
        return self.model_copy(update={"usual_sides": max(sorted(counts), key=counts.__getitem__, default=None)})

    def as_of(self, version: str) -> Self | None:
        return self.model_copy(update={"as_version_1": True}) if version == "1" else None

    def for_example(self) -> Self:
        return self.model_copy(update={"usual_sides": None})

    def compute(self, raw: Raw) -> Output:
        from alzray.mri.pictures import read_picture

        picture = read_picture(raw.files[0], self.side, as_version_1=self.as_version_1)
        facts = {}
        if self.usual_sides and tuple(sorted(picture.shape)) != self.usual_sides:
            own, usual = (" x ".join(map(str, sides)) for sides in (sorted(picture.shape), self.usual_sides))
            facts[ODD_SIZE] = f"it has {own} pixels, where the study's pictures have {usual}"
        return Output({MAIN: picture[None]}, facts)

    def described(self) -> str:
        return f"a grey picture, resized to {self.side} pixels a side" if self.side else "a grey picture"

    def example_files(self, folder: Path) -> list[Path]:
        from PIL import Image

        from alzray.synthetic.pictures import synthetic_picture

        file = folder / "picture.png"
        Image.fromarray(synthetic_picture()).save(file)
        return [file]
