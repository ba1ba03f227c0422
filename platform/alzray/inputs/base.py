"""The contract of an input kind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from alzray.basics.digests import code_digest, content_digest, digest
from alzray.basics.settings import Settings
from alzray.cohort.visits import Form
from alzray.tables.table import Table

MAIN = "main"


@dataclass(frozen=True)
class Output:
    """A part that models take is (samples, ...): a scan is one sample, each slice or window another."""

    arrays: Mapping[str, np.ndarray]
    facts: dict[str, Any] = field(default_factory=dict)


class Input(Settings):
    kind: str

    def cohort_columns(self) -> list[str]:
        return []

    def libraries(self) -> tuple[str, ...]:
        """The distributions that a registered model needs for this input, beyond the package's core."""
        return ()

    def parts(self) -> dict[str, Form]:
        """What models can take: `MAIN` under the input's name, and the others as `<name>.<part>`."""
        raise NotImplementedError


class ArrayInput(Input):
    """An input that is computed and cached."""

    CODE: ClassVar[tuple[str, ...]]  # the package's files that decide the result
    LEAST_SECONDS: ClassVar[float] = 0.0  # for one visit, if that is known beforehand
    PLACES: ClassVar[set[str]] = {"column", "transcript", "source", "weights", "verdicts"}  # where, not what

    @property
    def uses_torch(self) -> bool:
        return "torch" in self.libraries()

    def with_weights(self) -> Self:
        """This input with its pretrained weights, if any, found or fetched and named in `weights`."""
        return self

    def fingerprint(self) -> str:
        weights = getattr(self, "weights", None)
        settings = self.model_dump(mode="json", exclude=self.PLACES)
        return digest(settings, code_digest(*self.CODE), weights and content_digest(Path(weights)))

    def rejection(self, facts: Mapping[str, Any]) -> str:
        """Why a computed result must not be used, if there is a reason."""
        return ""


class FileInput(ArrayInput):
    column: str

    def cohort_columns(self) -> list[str]:
        return [self.column]

    def files(self, table: Table) -> list[tuple[Path, ...]]:
        """Each visit's files, the one in `column` first; none if that cell is empty."""
        return [(path,) if path else () for path in table.paths(self.column)]

    def settled(self, files: Sequence[Path]) -> Self:
        """This input with whatever the cohort's `files` must agree on; an `InputError` if they do not."""
        return self

    def compute(self, files: tuple[Path, ...]) -> Output:
        raise NotImplementedError


class DerivedInput(ArrayInput):
    SOURCE_KINDS: ClassVar[tuple[str, ...]]
    source: str

    def compute(self, source: Output, part: str) -> Output:
        raise NotImplementedError


def split_reference(reference: str) -> tuple[str, str]:
    """`frames.coronal` as the input's name and its part."""
    name, _, part = reference.partition(".")
    return name, part or MAIN
