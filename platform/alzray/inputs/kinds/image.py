"""The `image` input: a 2D slice stored as a picture."""

from __future__ import annotations

from pathlib import Path

from pydantic import Field

from alzray.cohort.visits import Form
from alzray.inputs.contract import MAIN, FileInput, Output, Raw


class ImageInput(FileInput):
    version = 1

    side: int | None = Field(None, ge=8, le=4096)

    def libraries(self) -> tuple[str, ...]:
        return ("pillow",)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.PICTURE}

    def compute(self, raw: Raw) -> Output:
        from alzray.mri.pictures import read_picture

        return Output({MAIN: read_picture(raw.files[0], self.side)[None]})

    def described(self) -> str:
        return f"a grey picture, resized to {self.side} pixels a side" if self.side else "a grey picture"

    def example_files(self, folder: Path) -> list[Path]:
        from PIL import Image

        from alzray.synthetic.pictures import synthetic_picture

        file = folder / "picture.png"
        Image.fromarray(synthetic_picture()).save(file)
        return [file]
