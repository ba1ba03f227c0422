"""The `sonified` input: slices turned into sound, as a vector each."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, Self

from alzray.audio.sonification_settings import Sonification
from alzray.cohort.visits import Form
from alzray.inputs.base import MAIN, DerivedInput, Output


class SonifiedInput(DerivedInput, Sonification):
    CODE = (
        "audio/soni*.py",
        "audio/gabor.py",
        "audio/paths.py",
        "audio/griffin_lim.py",
        "audio/yamnet.py",
        "inputs/sonified.py",
    )
    SOURCE_KINDS = ("image", "slices")
    embedding: Literal["yamnet", "bands"] = "yamnet"
    weights: Path | None = None

    def libraries(self) -> tuple[str, ...]:
        return ("torch",)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VECTOR}

    def with_weights(self) -> Self:
        from alzray.audio.yamnet_weights import yamnet_weights

        return self.model_copy(update={"weights": yamnet_weights(self.weights) if self.embedding == "yamnet" else None})

    def compute(self, source: Output, part: str) -> Output:
        from alzray.audio.sonify import bands, sonify
        from alzray.audio.yamnet import load_yamnet

        slices = source.arrays[part]
        if self.embedding == "bands":
            embedded = bands(slices, self)
        else:
            embedded = load_yamnet(self.weights).embeddings(sonify(slices, self))
        return Output({MAIN: embedded.reshape(len(slices), -1)})
