"""Work on files that any node can do. The engine decides where."""

from __future__ import annotations

import abc
import platform
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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

    def run(self) -> str:
        spec = self.spec.with_weights_at(self.weights.on_this_node()) if self.weights else self.spec
        files = [self._fetched(file) for file in self.files]
        sources = [Source(entry.read(), part) for entry, part in self.sources]
        try:
            output = checked_output(spec, spec.compute(Raw(files, sources, self.text)))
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


def _is_no_fault_of_the_file(error: Exception) -> bool:
    """Excluding a visit for one of these would make a result depend on the machine."""
    if isinstance(error, OSError):
        return error.errno is not None
    is_from_a_device = isinstance(error, RuntimeError) and bool(re.search("CUDA|cuDNN|memory", str(error)))
    return is_from_a_device or isinstance(error, AlzrayError | MemoryError | ImportError)
