"""What `preprocess`, `segment` and `sonify` share: files in, one name each, and no result made twice."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError, some
from alzray.basics.files import read_json, write_json
from alzray.inputs.quality_files import QUALITY_FILES
from alzray.store import s3
from alzray.store.addresses import as_given, local, refreshed
from alzray.tables.table import Table

_FORMAT = 2
_RESULT_ENDINGS = re.compile(r"(_(mni|mask|hippocampus)\.nii\.gz|(_(axial|coronal|sagittal)_\d+)?\.wav)$")
_SUFFIXES = re.compile(r"(\.[a-z][a-z0-9]{1,3})?(\.gz)?$", re.IGNORECASE)


def named_files(given: Iterable[str | Path]) -> dict[str, Path]:
    """Each file under the name that its results take. Files with one name get as many of their folders as it takes."""
    paths = [match for item in given for match in _matches(item) or [local(item)]]
    paths = [path for path in paths if not (path.suffix == ".img" and path.with_suffix(".hdr") in paths)]
    parts = {
        path: [*path.parts[1:-1], path.name if path.is_dir() else _SUFFIXES.sub("", path.name, count=1)]
        for path in paths
    }
    depths = dict.fromkeys(parts, 1)
    while True:
        names = {path: "_".join(parts[path][-depth:]) for path, depth in depths.items()}
        counts = Counter(name.casefold() for name in names.values())
        if not (clashing := [path for path, name in names.items() if counts[name.casefold()] > 1]):
            return {name: path for path, name in names.items()}
        if all(depths[path] >= len(parts[path]) for path in clashing):
            raise InputError(f"{some(clashing)} would have results of the same name. Rename one, or run them apart.")
        depths |= {path: depths[path] + 1 for path in clashing}


def _matches(given: str | Path) -> list[Path]:
    if refreshed(pattern := local(given)).exists():
        return [pattern]
    if s3.is_copy(pattern):
        return list(map(refreshed, s3.matching(pattern)))
    # Only what the user typed is a pattern; the current folder's own name may have brackets.
    return sorted(map(local, glob.glob(os.path.expanduser(given))))


def table_of_files(paths: Sequence[Path]) -> Table:
    return Table.of_columns("the command line", ["file"], [map(str, paths)], list(map(str, paths)), Path.cwd())


class Ledger:
    """For each result in an output folder: the file that it came from, and the key of what it holds."""

    def __init__(self, folder: Path, command: str, files: Mapping[str, Path]) -> None:
        self._file, self._files = folder / f".{command}.json", files
        self.made: dict[str, dict[str, Any]] = read_json(self._file) if refreshed(self._file).is_file() else {}
        self._in_format_1 = {name for name, made in self.made.items() if "format" not in made}
        for name, path in files.items():
            earlier = local(self.made.get(name, {}).get("source", path))
            if earlier != path and refreshed(earlier).exists() and path.exists() and not earlier.samefile(path):
                raise InputError(
                    f"{folder} has results named {name} from {earlier}, which those of {path} would replace. "
                    "Give all such files in one command, so that their folders enter the names, "
                    "or choose another --out."
                )

    def is_from_format_1(self, file: Path) -> bool:
        """Format 1 listed only the names that its results start with."""
        if file.name in (*QUALITY_FILES, "volumes.csv"):
            return bool(self._in_format_1)
        return _RESULT_ENDINGS.sub("", file.name) in self._in_format_1

    def is_current(self, name: str, key: str, files: Iterable[Path]) -> bool:
        return self.made.get(name, {}).get("key") == key and all(refreshed(file).is_file() for file in files)

    def note(self, field: str, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            self.made.setdefault(name, {"format": _FORMAT}).update(
                {"source": as_given(self._files[name]), field: value}
            )
        write_json(self._file, self.made)
