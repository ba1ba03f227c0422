"""Work on files that any node can do. The engine decides where."""

from __future__ import annotations

import abc
import platform
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alzray.basics.device import is_from_a_device
from alzray.basics.errors import AlzrayError, BadFile, InputError
from alzray.inputs.cache import Cache, Entry
from alzray.inputs.contract import ComputedInput, Raw, Source
from alzray.inputs.files import fetched_parts
from alzray.inputs.output_checks import checked_output
from alzray.store.place import Place, with_addresses
from alzray.store.record import Record


class Job(abc.ABC):
    """Work on one visit's files, or a few. Its result is small, such as why they are unusable."""

    @property
    @abc.abstractmethod
    def first_file(self) -> Place | str: ...

    @property
    def least_seconds(self) -> float:
        """About how long it takes on a fast core, or 0 if only timing it can tell."""
        return 0.0

    @property
    def visits(self) -> int:
        return 1

    def for_any_node(self) -> Job:
        """This job, with whatever it needs put where every node can reach it."""
        return self

    @abc.abstractmethod
    def run(self) -> Any: ...


# Runs jobs under a title and returns their results in order. The flag says whether they can use a GPU.
Runner = Callable[[str, Sequence[Job], bool], list[Any]]


def run_here(title: str, jobs: Sequence[Job], uses_torch: bool) -> list[Any]:
    return [job.run() for job in jobs]


@dataclass
class SharedWeights:
    """An input's pretrained weights. Other nodes share the cache, but not this one's downloads."""

    path: Path
    cache: Cache
    fingerprint: str
    record: Record | None = None

    def share(self) -> None:
        if self.record is None:
            self.record = self.cache.shared_copy(self.path, self.fingerprint)

    def on_this_node(self) -> Path:
        return self.record.fetch() / self.path.name if self.record else self.path


@dataclass(frozen=True)
class Compute(Job):
    """Computes one visit's input into the cache. It returns why the visit is unusable, or else ""."""

    spec: ComputedInput
    files: tuple[Place, ...]
    sources: tuple[tuple[Entry, str], ...]  # each with the part that the study named
    origin: Place | str  # the file or the cell that messages name
    entry: Entry
    weights: SharedWeights | None = None
    text: str = ""

    @property
    def first_file(self) -> Place | str:
        return self.origin

    @property
    def least_seconds(self) -> float:
        return self.spec.LEAST_SECONDS

    def for_any_node(self) -> Compute:
        if self.weights:
            self.weights.share()
        return self

    def spec_on_this_node(self) -> ComputedInput:
        return self.spec.with_weights_at(self.weights.on_this_node()) if self.weights else self.spec

    def raw(self) -> Raw:
        files = [self._fetched(file) for file in self.files]
        return Raw(files, [Source(entry.read(), part) for entry, part in self.sources], self.text)

    def run(self) -> str:
        spec, raw = self.spec_on_this_node(), self.raw()
        try:
            output = checked_output(spec, spec.compute(raw))
        except BadFile as error:
            return self._naming_a_file(with_addresses(error))
        except Exception as error:
            if _is_no_fault_of_the_file(error):
                error.add_note(f"while computing a {spec.kind} input from {self.origin}")
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}, line {place.lineno}"
            return self._naming_a_file(f"the {spec.kind} input failed on it with {error!r:.300} in {where}")
        self.entry.write(output)
        return ""

    def _naming_a_file(self, problem: str) -> str:
        if any(str(file) in problem for file in self.files):
            return problem
        return f"{self.origin}: {problem}"

    @staticmethod
    def _fetched(file: Place) -> Path:
        # The driver has read the file, so its absence here is no reason to exclude a visit.
        if not fetched_parts(file):
            raise InputError(
                f"{file} cannot be seen from the node {platform.node()}. "
                "Put the data on a file system that all nodes share, or on S3."
            )
        return file.path


@dataclass(frozen=True)
class ComputeMany(Job):
    """Computes one input of several visits together. It returns what each of their own jobs would."""

    jobs: Sequence[Compute]

    @property
    def first_file(self) -> Place | str:
        return self.jobs[0].first_file

    @property
    def least_seconds(self) -> float:
        return sum(job.least_seconds for job in self.jobs)

    @property
    def visits(self) -> int:
        return len(self.jobs)

    def for_any_node(self) -> ComputeMany:
        return ComputeMany([job.for_any_node() for job in self.jobs])

    def run(self) -> list[str]:
        if len(self.jobs) == 1:
            return [self.jobs[0].run()]
        spec = self.jobs[0].spec_on_this_node()
        outputs = None
        with suppress(Exception):
            outputs = [checked_output(spec, output) for output in spec.compute_many([job.raw() for job in self.jobs])]
        if outputs is None:  # one at a time, they show which visit is at fault
            return [job.run() for job in self.jobs]
        for job, output in zip(self.jobs, outputs, strict=True):
            job.entry.write(output)
        return [""] * len(self.jobs)


def _is_no_fault_of_the_file(error: Exception) -> bool:
    """Excluding a visit for one of these would make a result depend on the machine."""
    if isinstance(error, OSError):
        return error.errno is not None
    return is_from_a_device(error) or isinstance(error, AlzrayError | MemoryError | ImportError)
