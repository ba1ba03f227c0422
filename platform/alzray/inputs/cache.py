"""The input cache. An entry is a folder, named by the content, settings and code that made it."""

from __future__ import annotations

import os
import shutil
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.digests import digest
from alzray.basics.files import atomic, fetched, is_stored, read_json, remove, write_json
from alzray.basics.home import private_folder, private_home
from alzray.inputs.base import Output
from alzray.store.addresses import writable

_MANIFEST = "entry.json"
_FORMAT = 1


@dataclass(frozen=True)
class Entry:
    folder: Path

    def file(self, part: str) -> Path:
        return self.folder / f"{part}.npy"

    def manifest(self) -> dict[str, Any]:
        return dict(read_json(fetched(self.folder) / _MANIFEST))

    def read(self) -> Output:
        manifest = self.manifest()
        return Output({part: np.load(self.file(part), mmap_mode="r") for part in manifest["parts"]}, manifest["facts"])

    def is_sound(self) -> bool:
        """Whether the entry exists with the bytes that were written. A damaged one is removed, to be made again."""
        if not is_stored(self.folder):
            return False
        try:
            manifest = self.manifest()
            if all(checksum(self.file(part)) == stored for part, stored in manifest["parts"].items()):
                return True
        except (FileNotFoundError, ValueError, KeyError):
            pass
        remove(self.folder)
        return False

    def write(self, output: Output) -> None:
        with atomic(self.folder) as draft:
            draft.mkdir()
            for part, array in output.arrays.items():
                np.save(Entry(draft).file(part), np.ascontiguousarray(array))
            checksums = {part: checksum(Entry(draft).file(part)) for part in output.arrays}
            write_json(draft / _MANIFEST, {"format": _FORMAT, "parts": checksums, "facts": output.facts})


def default_cache() -> Path:
    return writable(os.environ.get("ALZRAY_CACHE") or private_home() / "cache")


def entry_for(cache: Path, kind: str, key: str) -> Entry:
    return Entry(cache / kind / key[:2] / key)


def cached_copy(source: Path, cache: Path, key: str) -> Path:
    """A file or folder, as the only content of a record in the cache. `key` must change with its content."""
    copy = private_folder(cache / "weights") / digest(key, source.name) / source.name
    if not is_stored(copy.parent):
        with atomic(copy.parent) as draft:
            draft.mkdir()
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, draft / source.name)
    return copy


def checksum(file: Path) -> int:
    total = 0
    with file.open("rb") as stream:
        while block := stream.read(2**20):
            total = zlib.crc32(block, total)
    return total
