"""The input cache. An entry is named by the content, the settings and the versions that made it."""

from __future__ import annotations

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.digests import digest
from alzray.basics.files import copy, read_json, write_json
from alzray.basics.home import private_folder, private_home
from alzray.cohort.visits import ArrayFile
from alzray.inputs.contract import Output
from alzray.store.place import Place
from alzray.store.record import Record

_MANIFEST = "entry.json"
_FORMAT = 1


@dataclass(frozen=True)
class CachedArray(ArrayFile):
    """One part of an entry. On a cluster, a node gets the entry when it first reads it."""

    record: Record

    def load(self) -> np.ndarray:
        self.record.fetch()
        return super().load()


@dataclass(frozen=True)
class Entry:
    """One input's output for one visit."""

    record: Record

    @property
    def key(self) -> str:
        return self.record.name

    def file(self, part: str) -> Path:
        return self.record.fetch() / f"{part}.npy"

    def array(self, part: str) -> CachedArray | None:
        """None if this visit has no such part, as a recording without pauses has no silence."""
        file = self.file(part)
        return CachedArray(file, self.record) if file.is_file() else None

    def facts(self) -> dict[str, Any]:
        return dict(self._manifest()["facts"])

    def checksums(self) -> dict[str, int]:
        return dict(self._manifest()["parts"])

    def read(self) -> Output:
        arrays = {part: np.load(self.file(part), mmap_mode="r") for part in self.checksums()}
        return Output(arrays, self.facts())

    def is_sound(self) -> bool:
        """Whether the entry exists with the bytes that were written. A damaged one is removed, to be made again."""
        if not self.record.exists():
            return False
        is_whole = self._has_its_bytes()
        if not is_whole and self.record.place.is_remote:  # perhaps only this node's copy is damaged
            self.record.forget_copy()
            is_whole = self._has_its_bytes()
        if not is_whole:
            self.record.remove()
        return is_whole

    def write(self, output: Output) -> None:
        with self.record.writing() as folder:
            checksums = {}
            for part, array in output.arrays.items():
                file = folder / f"{part}.npy"
                np.save(file, np.ascontiguousarray(array), allow_pickle=False)
                checksums[part] = checksum(file)
            write_json(folder / _MANIFEST, {"format": _FORMAT, "parts": checksums, "facts": output.facts})

    def _has_its_bytes(self) -> bool:
        try:
            return all(checksum(self.file(part)) == stored for part, stored in self.checksums().items())
        except (FileNotFoundError, ValueError, KeyError):
            return False

    def _manifest(self) -> dict[str, Any]:
        return dict(read_json(self.record.fetch() / _MANIFEST))


@dataclass(frozen=True)
class Cache:
    place: Place

    @classmethod
    def default(cls) -> Cache:
        return cls(Place.to_write(os.environ.get("ALZRAY_CACHE") or private_home() / "cache"))

    def section(self, name: str) -> Place:
        """A folder in the cache that is closed to other users, even if the cache itself is open."""
        section = self.place / name
        private_folder(section.path)
        return section

    def shared_copy(self, source: Path, key: str) -> Record:
        """A record that holds a file or folder under its own name. `key` must change with its content."""
        record = Record(self.section("weights") / digest(key, source.name))
        if not record.exists():
            with record.writing() as folder:
                copy(source, folder / source.name)
        return record


def entry_in(section: Place, key: str) -> Entry:
    return Entry(Record(section / f"{key[:2]}/{key}"))


def checksum(file: Path) -> int:
    total = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            total = zlib.crc32(block, total)
    return total
