"""The `image` input: a 2D slice stored as a picture."""

from __future__ import annotations

from pathlib import Path

from pydantic import Field

from alzray.cohort.visits import Form
from alzray.inputs.base import MAIN, FileInput, Output


class ImageInput(FileInput):
    CODE = ("mri/pictures.py", "inputs/image.py")
    side: int | None = Field(None, ge=8, le=4096)

    def libraries(self) -> tuple[str, ...]:
        return ("pillow",)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.PICTURE}

    def compute(self, files: tuple[Path, ...]) -> Output:
        from alzray.mri.pictures import read_picture

        return Output({MAIN: read_picture(files[0], self.side)[None]})
