"""The `sonified` input: slices turned into sound, as a vector each."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from alzray.audio.sonification_settings import Sonification
from alzray.basics.errors import BadFile
from alzray.cohort.visits import Arrays, Form
from alzray.display.blocks import Block
from alzray.display.words import joined
from alzray.inputs.contract import MAIN, DerivedInput, Output, Raw
from alzray.inputs.kinds.image import ODD_SIZE

if TYPE_CHECKING:
    from alzray.cohort.cohort import Cohort
    from alzray.inputs.items import Prepared

_PICTURES_AT_ONCE = 64  # their spectrograms take about 130 MB


class SonifiedInput(DerivedInput, Sonification):
    """With several sources, the slices of all are its samples."""

    version = 2
    ADDED_LATER = {"as_version_1"}
    VISITS_AT_ONCE = 16

    embedding: Literal["yamnet", "bands"] = "yamnet"
    weights: str | None = None

    def libraries(self) -> tuple[str, ...]:
        return ("torch",)

    def parts(self) -> dict[str, Form]:
        return {MAIN: Form.VECTOR}

    def source_kinds(self) -> tuple[str, ...]:
        return ("image", "slices")

    def as_of(self, version: str) -> Self | None:
        return self.model_copy(update={"as_version_1": True}) if version == "1" else None

    def with_weights(self) -> Self:
        from alzray.audio.yamnet_weights import yamnet_weights

        if self.embedding == "bands":
            return self.with_weights_at(None)
        return self.with_weights_at(yamnet_weights(super().with_weights().weights_path))

    def compute(self, raw: Raw) -> Output:
        return self.compute_many([raw])[0]

    def compute_many(self, raws: Sequence[Raw]) -> list[Output]:
        for source in (source for raw in raws for source in raw.sources):
            if ODD_SIZE in source.output.facts:  # the vector's length would not show it
                raise BadFile(
                    f"{source.output.facts[ODD_SIZE]}, so it would sound quite different. "
                    "Resize it, or give the `image` input a `side`"
                )
        by_visit = [[picture for source in raw.sources for picture in source.array] for raw in raws]
        pictures = [picture for own in by_visit for picture in own]
        vectors: dict[int, np.ndarray] = {}
        for shape in {picture.shape for picture in pictures}:
            places = [place for place, picture in enumerate(pictures) if picture.shape == shape]
            for batch in itertools.batched(places, _PICTURES_AT_ONCE):
                vectors |= zip(batch, self._vectors(np.stack([pictures[place] for place in batch])), strict=True)
        in_order = (vectors[place] for place in range(len(pictures)))
        return [Output({MAIN: np.stack([next(in_order) for _ in own])}) for own in by_visit]

    def described(self) -> str:
        embedded = (
            "YAMNet's embeddings of that sound" if self.embedding == "yamnet" else "each tone's loudness over time"
        )
        return (
            f"each slice of {joined(self.sources)}, turned into {self.scales * self.orientations} tones by Gabor "
            f"filters that were read in {self.order} order, and taken as {embedded}"
        )

    def report_blocks(self, name: str, cohort: Cohort, prepared: Prepared) -> Iterator[Block]:
        from alzray.inputs.kinds.sound_figures import sonification_blocks

        source = prepared.visits.inputs[self.sources[0]]
        assert isinstance(source, Arrays)
        first_usable = int(prepared.visits.has(name).argmax())
        slices = source[first_usable]
        return sonification_blocks(name, np.array(slices[len(slices) // 2]), self)

    def _vectors(self, slices: np.ndarray) -> np.ndarray:
        from alzray.audio.sonify import bands, sonify
        from alzray.audio.yamnet import load_yamnet

        if self.embedding == "bands":
            embedded = bands(slices, self)
        else:
            embedded = load_yamnet(self.weights_path).embeddings(sonify(slices, self))
        return embedded.reshape(len(slices), -1)
