"""The contract of an input kind.

An input sees one visit, and never a label or another person. A `RowInput` reads its values from the cohort's cells.
A `ComputedInput` makes arrays from files, from other inputs or from both, and its results are cached.
"""

from __future__ import annotations

import abc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from alzray.basics.digests import content_digest, digest
from alzray.basics.installed import plugin_libraries
from alzray.basics.settings import Settings, listed
from alzray.basics.versions import Provenance, version_of
from alzray.cohort.visits import Columns, Form
from alzray.display.blocks import Block
from alzray.display.words import settings_in_words
from alzray.store.place import Place
from alzray.tables.table import Table

if TYPE_CHECKING:
    from alzray.cohort.cohort import Cohort
    from alzray.cohort.spec import CohortSpec
    from alzray.inputs.items import Item, Prepared
    from alzray.mri.scan import Grid
    from alzray.store.outputs import Outputs

MAIN = "main"
PLUGIN_GROUP = "alzray.inputs"


@dataclass(frozen=True)
class Output:
    """What an input makes of one visit.

    Attributes:
        arrays: By part. A part that models take is (samples, ...): a scan is one sample, and so is each slice.
        facts: JSON-like values. Under `names`, they can name the entries of a vector.
    """

    arrays: Mapping[str, np.ndarray]
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Source:
    """Another input's result for the same visit.

    Attributes:
        output: All that it made.
        part: The part that the study named.
    """

    output: Output
    part: str = MAIN

    @property
    def array(self) -> np.ndarray:
        return self.output.arrays[self.part]


@dataclass(frozen=True)
class Raw:
    """What one visit brings to a computed input.

    Attributes:
        files: Local files or folders, the one from `column` first.
        sources: In the order of `source`.
    """

    files: Sequence[Path] = ()
    sources: Sequence[Source] = ()


@dataclass(frozen=True)
class Control:
    """A part of an input that should not be enough to predict from. A study fits a simple model to it alone.

    Attributes:
        part: One of the input's `parts`, which is also the control's name.
        meaning: What the control sees, in words.
    """

    part: str
    meaning: str


class Review(abc.ABC):
    """Files in which users check the results of one kind of input, and overrule its judgement."""

    FILES: ClassVar[tuple[str, ...]]
    verdicts: dict[str, bool]  # by the fingerprint of a file's content, whether the user passed it

    @abc.abstractmethod
    def write(self, items: Mapping[str, list[Item]]) -> None:
        """Writes `FILES`. `items` has each input's results."""


class Input(Settings):
    """A kind's fields are its keys in the study file."""

    version: ClassVar[int]  # raise it whenever the same files and settings give another result
    NOT_IN_IDENTITY: ClassVar[set[str]] = {"weights"}  # a study folder stays the same study when these change
    ADDED_LATER: ClassVar[set[str]] = set()  # earlier study folders lack these, so they count only where they are set
    NOT_IN_MODELS: ClassVar[set[str]] = set()  # these concern only the study's own cohort

    kind: str

    @abc.abstractmethod
    def parts(self) -> dict[str, Form]:
        """What models can take: `MAIN` under the input's name, and the others as `<name>.<part>`."""

    def cohort_columns(self) -> list[str]:
        return []

    @property
    def sources(self) -> tuple[str, ...]:
        """The other inputs that it is made from, each as `<name>` or `<name>.<part>`."""
        return ()

    def libraries(self) -> tuple[str, ...]:
        """The distributions whose release can change its results. Registered models pin them."""
        return ()

    def provenance(self) -> Provenance:
        return Provenance.of(version_of(type(self)), [*plugin_libraries(PLUGIN_GROUP, self.kind), *self.libraries()])

    def as_of(self, version: str) -> Self | None:
        """This input, set up to give what an earlier `version` gave or its equivalent. None if it cannot."""
        return None

    def identity(self) -> dict[str, Any]:
        """The settings that make a study the study that it is."""
        at_their_defaults = self.ADDED_LATER - set(self.model_dump(exclude_defaults=True))
        return self.model_dump(mode="json", exclude=self.NOT_IN_IDENTITY | at_their_defaults)

    # What a kind adds to a study

    def checked(self, cohort: Cohort, study: CohortSpec) -> Self:
        """This input with whatever the cohort settles. It raises `InputError` if the cohort does not suit it."""
        return self

    def notes(self, cohort: Cohort) -> list[str]:
        """Lines for `alzray check`."""
        return []

    def controls(self) -> list[Control]:
        return []

    def circular_columns(self) -> dict[str, list[str]]:
        """The `diagnostic_scores` and the `near_copies_of_label` among its columns, which the verdict names."""
        return {}

    @classmethod
    def review(cls, inputs: Mapping[str, Self], outputs: Outputs) -> Review | None:
        """The review of a study's `inputs` of this kind, if the kind has one."""
        return None

    def described(self) -> str:
        """Ends the methods' sentence "Input x was ..."."""
        settings = self.model_dump(mode="json", exclude={"kind", "column", *self.NOT_IN_IDENTITY}, exclude_none=True)
        if not settings:
            return f"of kind {self.kind}"
        return f"of kind {self.kind} ({settings_in_words(settings)})"

    def report_blocks(self, name: str, cohort: Cohort, prepared: Prepared) -> Iterator[Block]:
        """Examples for the report. Only a study's first input of each kind is asked."""
        return iter(())

    def output_grid(self) -> Grid | None:
        """Where the voxels of `MAIN` lie, if that is the same in every visit. Maps are then written on it."""
        return None

    def template(self) -> np.ndarray | None:
        """A picture of the anatomy on the field of view of `output_grid`, to draw maps over."""
        return None


class RowInput(Input):
    @abc.abstractmethod
    def values(self, table: Table) -> Columns: ...

    @property
    def category_columns(self) -> tuple[str, ...]:
        """Its other columns are numbers, which `checked` searches for missing-value codes."""
        return ()

    @property
    def numeric_columns(self) -> list[str]:
        return [column for column in self.cohort_columns() if column not in self.category_columns]


class ComputedInput(Input):
    """A field named `weights` is a pretrained file or folder. It counts by its content, and travels with models."""

    LEAST_SECONDS: ClassVar[float] = 0.0  # for one visit, if that is known beforehand
    PLACES: ClassVar[set[str]] = {"column", "source", "weights"}  # they say where the data is, not what is done to it

    @abc.abstractmethod
    def compute(self, raw: Raw) -> Output:
        """Raises `BadFile` if this visit cannot be used. The study then excludes it and goes on."""

    def files(self, table: Table) -> list[tuple[Place, ...]] | None:
        """Each visit's files, with none for a visit that lacks them. None if this input reads no files."""
        return None

    def example_files(self, folder: Path) -> list[Path]:
        """Writes one synthetic visit into `folder`, the same in every release.

        What the input makes of it shows whether a stored model still gets the inputs that it was trained on.
        """
        return []

    def for_example(self) -> Self:
        """This input without the settings that only the study's own files meet."""
        return self

    def source_problem(self, sources: Sequence[Input]) -> str:
        """Why it cannot be made from these inputs, if there is a reason."""
        return ""

    def source_kinds(self) -> tuple[str, ...] | None:
        """The kinds that its sources may have; None for any computed one."""
        return None

    def settled(self, files: Sequence[Path]) -> Self:
        """This input with whatever the cohort's `files` must agree on. It raises `InputError` if they do not."""
        return self

    def rejection(self, facts: Mapping[str, Any]) -> str:
        """Why a computed result must not be used, if there is a reason."""
        return ""

    @property
    def uses_torch(self) -> bool:
        return "torch" in self.libraries()

    @property
    def weights_path(self) -> Path | None:
        weights = getattr(self, "weights", None)
        return Path(weights) if weights else None

    def with_weights(self) -> Self:
        """This input with its pretrained weights, if it has any, found or fetched to this machine."""
        if self.weights_path is None:
            return self
        return self.with_weights_at(Place.of(self.weights_path).fetch())

    def with_weights_at(self, path: Path | None) -> Self:
        return self.model_copy(update={"weights": str(path) if path else None})

    def fingerprint(self) -> str:
        """Changes with all that decides a result, apart from the visit itself."""
        settings = self.model_dump(mode="json", exclude=self.PLACES)
        weights = content_digest(self.weights_path) if self.weights_path else None
        return digest(settings, vars(self.provenance()), weights)


class FileInput(ComputedInput):
    """An input that is made from the file named in one column."""

    column: str

    def cohort_columns(self) -> list[str]:
        return [self.column]

    def files(self, table: Table) -> list[tuple[Place, ...]]:
        return [(file,) if file else () for file in table.files(self.column)]


class DerivedInput(ComputedInput):
    """An input that is made from other inputs. A visit that lacks one of them lacks this one too."""

    source: str | tuple[str, ...]

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(listed(self.source))


def reference(name: str, part: str) -> str:
    return name if part == MAIN else f"{name}.{part}"


def split_reference(given: str) -> tuple[str, str]:
    """`frames.coronal` as the input's name and its part."""
    name, _, part = given.partition(".")
    return name, part or MAIN
