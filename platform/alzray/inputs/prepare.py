"""From a table's rows to the inputs that models take, through the cache."""

from __future__ import annotations

import abc
import functools
import platform
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from alzray.basics.digests import digest
from alzray.basics.errors import BadFile, InputError
from alzray.basics.files import fetched
from alzray.basics.home import private_folder
from alzray.cohort.visits import Arrays, Visits
from alzray.inputs.base import ArrayInput, DerivedInput, FileInput, Input, split_reference
from alzray.inputs.cache import Entry, cached_copy, entry_for
from alzray.inputs.files import READER_THREADS, Located, locate, stored_parts
from alzray.inputs.kinds import reference
from alzray.inputs.table import TableInput
from alzray.tables.table import Table


class Job(abc.ABC):
    """Work on one visit's files, or a few. Its result is small, such as why they are unusable."""

    @property
    @abc.abstractmethod
    def first_file(self) -> Path: ...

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


@dataclass(frozen=True)
class Item:
    """One visit's state for one input."""

    files: tuple[Path, ...] = ()
    content: str = ""  # fingerprint of the first file
    entry: Entry | None = None
    problem: str = ""
    overruled: bool = False  # whether the user's verdict decided

    @property
    def is_usable(self) -> bool:
        return self.entry is not None and not self.problem


@dataclass
class Prepared:
    visits: Visits = field(default_factory=lambda: Visits({}))
    items: dict[str, list[Item]] = field(default_factory=dict)


@dataclass
class _Weights:
    """Other nodes share the cache, but not this one's downloads."""

    spec: ArrayInput
    cache: Path
    fingerprint: str

    @functools.cached_property
    def shared(self) -> tuple[ArrayInput, Path]:
        """The input with its weights in the cache, and their record there."""
        weights = getattr(self.spec, "weights")  # noqa: B009
        copy = cached_copy(Path(weights), self.cache, self.fingerprint)
        return self.spec.model_copy(update={"weights": type(weights)(copy)}), copy.parent


@dataclass(frozen=True)
class _Compute(Job):
    spec: ArrayInput
    files: tuple[Path, ...]
    source: Entry | None
    target: Entry
    weights: _Weights | None = None
    weights_record: Path | None = None  # in the cache, once the job has been readied for another node

    @property
    def first_file(self) -> Path:
        return self.files[0]

    @property
    def least_seconds(self) -> float:
        return self.spec.LEAST_SECONDS

    def for_any_node(self) -> _Compute:
        if self.weights is None:
            return self
        spec, record = self.weights.shared
        return replace(self, spec=spec, weights=None, weights_record=record)

    def run(self) -> str:
        self._require_files()
        try:
            if isinstance(self.spec, DerivedInput) and self.source:
                output = self.spec.compute(self.source.read(), split_reference(self.spec.source)[1])
            else:
                assert isinstance(self.spec, FileInput)
                output = self.spec.compute(self.files)
        except BadFile as error:
            return f"{self.files[0]}: {error}" if self.source else str(error)
        except Exception as error:
            error.add_note(f"while computing a {self.spec.kind} input from {self.files[0]}")
            raise
        self.target.write(output)
        return ""

    def _require_files(self) -> None:
        """The driver has read them, so their absence here is no reason to exclude a visit."""
        if self.weights_record:
            fetched(self.weights_record)
        if unseen := [file for file in self.files if not self.source and not stored_parts(file)]:
            raise InputError(
                f"{unseen[0]} cannot be seen from the node {platform.node()}. "
                "Put the data on a file system that all nodes share, or on S3."
            )


def prepare(
    inputs: Mapping[str, Input],
    table: Table,
    cache: Path,
    runner: Runner = run_here,
    located: Mapping[str, list[Located]] | None = None,
    verdicts: Mapping[str, bool] | None = None,
) -> Prepared:
    """`inputs` lists sources first. `verdicts` holds the user's word on a file's content, which overrules ours."""
    prepared = Prepared()
    for name, spec in inputs.items():
        if isinstance(spec, TableInput):
            prepared.visits.inputs[name] = spec.values(table)
            continue
        assert isinstance(spec, FileInput | DerivedInput)
        private_folder(cache / spec.kind)
        fingerprint = spec.fingerprint()
        if isinstance(spec, FileInput):
            planned = _plan_files(spec, fingerprint, located[name] if located else locate(spec.files(table)), cache)
        else:
            planned = _plan_derived(spec, fingerprint, prepared.items[split_reference(spec.source)[0]], cache)
        items = _computed(name, spec, fingerprint, planned, cache, runner)
        prepared.items[name] = [_judged(spec, item, (verdicts or {}).get(item.content)) for item in items]
        prepared.visits.inputs.update(_columns(name, spec, prepared.items[name]))
    return prepared


_Plan = list[tuple[Item, _Compute | None]]


def _plan_files(spec: FileInput, fingerprint: str, located: list[Located], cache: Path) -> _Plan:
    plan: _Plan = []
    for found in located:
        if found.digests:
            entry = entry_for(cache, spec.kind, digest(fingerprint, found.digests))
            plan.append((Item(found.files, found.content, entry), _Compute(spec, found.files, None, entry)))
        else:
            plan.append((Item(found.files, problem=found.problem), None))
    return plan


def _plan_derived(spec: DerivedInput, fingerprint: str, sources: list[Item], cache: Path) -> _Plan:
    part = split_reference(spec.source)[1]
    plan: _Plan = []
    for source in sources:
        if source.entry and source.is_usable:
            entry = entry_for(cache, spec.kind, digest(fingerprint, source.entry.folder.name, part))
            plan.append((Item(source.files, entry=entry), _Compute(spec, source.files, source.entry, entry)))
        else:
            plan.append((Item(source.files), None))  # its source has given the reason
    return plan


def _computed(name: str, spec: ArrayInput, fingerprint: str, plan: _Plan, cache: Path, runner: Runner) -> list[Item]:
    jobs = {job.target: job for _, job in plan if job}
    with ThreadPoolExecutor(READER_THREADS) as pool:
        missing = [entry for entry, sound in zip(jobs, pool.map(Entry.is_sound, jobs), strict=True) if not sound]
    work = [jobs[entry] for entry in missing]
    if getattr(spec, "weights", None):
        weights = _Weights(spec, cache, fingerprint)
        work = [replace(job, weights=weights) for job in work]
    results = runner(name, work, spec.uses_torch) if work else []
    problems = {entry: problem for entry, problem in zip(missing, results, strict=True) if problem}
    return [
        replace(item, entry=None, problem=problems[item.entry]) if item.entry in problems else item for item, _ in plan
    ]


def _judged(spec: ArrayInput, item: Item, verdict: bool | None) -> Item:
    if item.entry is None:
        return item
    ours = spec.rejection(item.entry.manifest()["facts"])
    reason = ours if verdict is None else "" if verdict else "failed by the user's verdict"
    return replace(item, problem=reason and f"{item.files[0]}: {reason}", overruled=bool(reason) != bool(ours))


def _columns(name: str, spec: ArrayInput, items: list[Item]) -> dict[str, Arrays]:
    entries = [item.entry if item.is_usable else None for item in items]
    names: list[str] = next((entry.manifest()["facts"].get("names", []) for entry in entries if entry), [])
    return {
        reference(name, part): Arrays([e.file(part) if e and e.file(part).is_file() else None for e in entries], names)
        for part in spec.parts()
    }
