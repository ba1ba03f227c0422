"""The contract of an input kind.

An input sees one visit, and never a label or another person. A `RowInput` reads its values from the cohort's cells,
and may look back at that person's earlier rows.
A `ComputedInput` makes arrays from files, from other inputs or from both, and its results are cached.
"""

from __future__ import annotations

import abc
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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
from alzray.mri.scan import Grid, Scan
from alzray.store.place import Place
from alzray.tables.table import Table

if TYPE_CHECKING:
    from alzray.cohort.cohort import Cohort
    from alzray.cohort.spec import CohortSpec
    from alzray.inputs.items import Item, Prepared
    from alzray.store.outputs import Outputs

MAIN = "main"
HEAD_SIZE = "head_size"  # a part of this name holds the intracranial volume, for models that take deviations
OVERLAY = "overlay"  # an array of this name is a picture for the page on which the source is reviewed
PLUGIN_GROUP = "alzray.inputs"


@dataclass(frozen=True)
class Output:
    """What an input makes of one visit.

    Attributes:
        arrays: By part. A part that models take is (samples, ...): a scan is one sample, and so is each slice.
        facts: JSON-like values. Under `names`, they can name the entries of the main vector, and under
            `names.<part>` those of another.
    """

    arrays: Mapping[str, np.ndarray]
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_named(cls, parts: Mapping[str, Mapping[str, float]]) -> Output:
        """Each part is one vector, given by the names of its entries."""
        arrays = {part: np.array([list(named.values())]) for part, named in parts.items()}
        return cls(arrays, {reference("names", part): list(named) for part, named in parts.items()})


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
        text: Its cell, for an input that has `texts`.
    """

    files: Sequence[Path] = ()
    sources: Sequence[Source] = ()
    text: str = ""


@dataclass(frozen=True)
class Control:
    """A part of an input that should not be enough to predict from. A study fits a simple model to it alone.

    Attributes:
        part: One of the input's `parts`, which is also the control's name.
        meaning: What the control sees, in words.
    """

    part: str
    meaning: str


@dataclass(frozen=True)
class Baseline:
    """The usual way to predict from an input without a network. A study fits a simple model to it.

    Attributes:
        name: As in the results.
        meaning: What it sees, in words.
        input: The input that it takes.
    """

    name: str
    meaning: str
    input: Input


class Review(abc.ABC):
    """Files in which users check the results of one kind of input, and overrule its judgement."""

    FILES: ClassVar[tuple[str, ...]]
    verdicts: dict[str, bool]  # by the fingerprint of a file's content, whether the user passed it

    @abc.abstractmethod
    def write(self, items: Mapping[str, list[Item]], subjects: Sequence[str] = ()) -> None:
        """Writes `FILES`. `items` has each input's results, and `subjects` each visit's, if they are known."""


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

    def with_helpers(self, inputs: Mapping[str, Input]) -> tuple[Self, dict[str, Input]]:
        """This input among the study's `inputs`, and by name any others that it needs and the study need not list."""
        return self, {}

    def libraries(self) -> tuple[str, ...]:
        """The distributions whose release can change its results. Registered models pin them."""
        return ()

    def provenance(self) -> Provenance:
        return Provenance.of(version_of(type(self)), [*plugin_libraries(PLUGIN_GROUP, self.kind), *self.libraries()])

    def as_of(self, version: str) -> Self | None:
        """This input, set up to give what an earlier `version` gave or its equivalent. None if it cannot."""
        return None

    def as_in_models(self) -> Self:
        """This input without the settings that concern only the study's own cohort."""
        defaults = {key: type(self).model_fields[key].default for key in self.NOT_IN_MODELS}
        return self.model_copy(update=defaults)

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

    def baselines(self, name: str) -> list[Baseline]:
        """What a study is compared with if a network learns from this input, or from one that is made from it."""
        return []

    def circular_columns(self) -> dict[str, list[str]]:
        """The `diagnostic_scores` and the `near_copies_of_label` among its columns, which the verdict names."""
        return {}

    def given_verdicts(self) -> dict[str, bool]:
        """The user's word on files, by the fingerprints of their contents, if its settings name any."""
        return {}

    @classmethod
    def review(cls, inputs: Mapping[str, Self], outputs: Outputs) -> Review | None:
        """The review of a study's `inputs` of this kind, if the kind has one."""
        return None

    def described_as_used(self, parts: Collection[str]) -> str:
        """Like `described`, for an input of which the models take only `parts`."""
        return self.described()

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

    @property
    def is_in_mni_space(self) -> bool:
        """Whether its maps can be drawn on the template, and their places named."""
        return False

    def as_map(self, part: str, values: np.ndarray) -> Scan | None:
        """`values`, one for each number in a sample of `part`, at their places. None if those have no fixed place."""
        grid = self.output_grid()
        if part != MAIN or grid is None:
            return None
        return Scan(values.reshape(grid.shape).astype(np.float32), grid.affine)


class RowInput(Input):
    @abc.abstractmethod
    def values(self, table: Table) -> Columns:
        """`table` has been through `with_history`."""

    @property
    def has_patterns(self) -> bool:
        """Whether it must see the cohort's header before it can name its columns."""
        return False

    def with_header(self, columns: Sequence[str]) -> Self:
        """This input with its patterns written out. `columns` are those that an input may have."""
        return self

    def history_columns(self, table: Table) -> list[str]:
        """The columns that it also reads in a person's earlier visits."""
        return []

    def clock_columns(self) -> list[str]:
        """The columns from which it reads when each visit was."""
        return []

    def unreadable_times(self, table: Table) -> dict[str, np.ndarray]:
        """In its `clock_columns`, the cells that do not give a time in the way that the training rows did."""
        return {}

    def history(self, table: Table, subjects: np.ndarray) -> dict[str, np.ndarray]:
        """New columns of numbers, from each row and that person's earlier ones."""
        return {}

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
    VISITS_AT_ONCE: ClassVar[int] = 1
    FINDS_A_MASK: ClassVar[bool] = False  # whether rounding can then decide if a voxel is kept
    SHORTEST_DISTINCT_BYTES: ClassVar[int] = 0  # two subjects may have the same file or result, if it is shorter
    PLACES: ClassVar[set[str]] = {"column", "source", "weights"}  # they say where the data is, not what is done to it

    @abc.abstractmethod
    def compute(self, raw: Raw) -> Output:
        """Raises `BadFile` if this visit cannot be used. The study then excludes it and goes on."""

    def compute_many(self, raws: Sequence[Raw]) -> list[Output]:
        """For up to `VISITS_AT_ONCE` visits, each with the result of `compute`. It lets a GPU work on a batch."""
        return [self.compute(raw) for raw in raws]

    def files(self, table: Table) -> list[tuple[Place, ...]] | None:
        """Each visit's files, with none for a visit that lacks them. None if this input reads no files."""
        return None

    def for_spares(self) -> Self | None:
        """This input on another column, which has a second file for visits whose first is unusable."""
        return None

    def file_columns(self) -> list[str]:
        return self.cohort_columns()

    def done_without(self, table: Table) -> dict[str, np.ndarray]:
        """By column, the visits that lack a file which it would have used, and are computed all the same."""
        return {}

    def texts(self, table: Table) -> list[str] | None:
        """Each visit's cell, for an input that is computed from the cell itself and not from a file."""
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

    def weight_files(self, folder: Path) -> list[Path]:
        """Those in its folder of weights that a registered model must carry."""
        return [file for file in folder.rglob("*") if file.is_file()]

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


def with_history(inputs: Iterable[Input], table: Table, subjects: np.ndarray, cleaned: Table | None = None) -> Table:
    """`table` with those columns of the inputs' histories that it lacks. They are read from `cleaned`, if given."""
    added: dict[str, np.ndarray] = {}
    for spec in inputs:
        if isinstance(spec, RowInput):
            added |= spec.history(cleaned or table, subjects)
    return table.with_numbers({column: values for column, values in added.items() if not table.has(column)})


def name_among(inputs: Mapping[str, Input], wanted: Input) -> str:
    """The name of the input that has the kind and the source of `wanted`, or else a name that no user can give."""
    for name, spec in inputs.items():
        if spec.kind == wanted.kind and spec.sources[:1] == wanted.sources[:1]:
            return name
    return f"{wanted.sources[0]}:{wanted.kind}"


def names_in(facts: Mapping[str, Any], part: str) -> list[str]:
    """The names of the entries of `part`, if they have any."""
    return list(facts.get(reference("names", part), []))


def named_numbers(output: Output, parts: Iterable[str]) -> dict[str, float]:
    """The entries of those `parts` that have names. Of several samples, such as windows, they are the means."""
    numbers: dict[str, float] = {}
    for part in parts:
        names = names_in(output.facts, part)
        if names and part in output.arrays:
            numbers |= zip(names, output.arrays[part].mean(axis=0).tolist(), strict=True)
    return numbers


def reference(name: str, part: str) -> str:
    return name if part == MAIN else f"{name}.{part}"


def split_reference(given: str) -> tuple[str, str]:
    """`frames.coronal` as the input's name and its part."""
    name, _, part = given.partition(".")
    return name, part or MAIN
