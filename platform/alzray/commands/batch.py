"""What `preprocess`, `segment`, `sonify` and `transcribe` share: files in, one name each, and no result made twice."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError, some
from alzray.inputs.files import content_of
from alzray.store.outputs import turn_lock
from alzray.store.place import Place, matching
from alzray.tables.table import Table

_FORMAT = 2
_TABLES_IN_FORMAT_1 = ("qc.csv", "qc.html", "volumes.csv")
_ENDINGS = re.compile(r"(_(mni|mask|hippocampus)\.nii\.gz|(_(axial|coronal|sagittal)_\d+)?\.wav)$")
_SUFFIXES = re.compile(r"(\.[a-z][a-z0-9]{1,3})?(\.gz)?$", re.IGNORECASE)


def one_or_more[T](given: Iterable[T]) -> list[T | str | Path]:
    """A lone name would otherwise be taken letter by letter, and its `/` for a folder of DICOM files."""
    return [given] if isinstance(given, str | Path) else list(given)


def named_files(given: Iterable[str | Path | Place]) -> dict[str, Place]:
    """Each file under the name that its results take. Files with one name get as many of their folders as it takes."""
    files = [file for item in one_or_more(given) for file in _found(item)]
    headers = {file.path.with_suffix(".img") for file in files if file.path.suffix == ".hdr"}
    parts = {file: _name_parts(file) for file in files if file.path not in headers}  # an Analyze pair is one scan
    depths = dict.fromkeys(parts, 1)
    while True:
        names = {file: "_".join(parts[file][-depth:]) for file, depth in depths.items()}
        uses = Counter(name.casefold() for name in names.values())
        clashing = [file for file, name in names.items() if uses[name.casefold()] > 1]
        if not clashing:
            return {name: file for file, name in names.items()}
        if all(depths[file] >= len(parts[file]) for file in clashing):
            raise InputError(f"{some(clashing)} would have results of the same name. Rename one, or run them apart.")
        for file in clashing:
            depths[file] += 1


def table_of_files(files: Sequence[Place]) -> Table:
    cells = list(map(str, files))
    return Table.of_columns("the command line", ["file"], [cells], cells, Path.cwd())


class Ledger:
    """For each result in an output folder: the file that it came from, and the key of what it holds."""

    def __init__(self, folder: Place, command: str, files: Mapping[str, Place]) -> None:
        self._file = folder / f".{command}.json"
        self._files = files
        self.made: dict[str, dict[str, Any]] = self._file.read_json(default={})
        self._in_format_1 = {name for name, made in self.made.items() if "format" not in made}
        self._require_free_names(files)

    def is_from_format_1(self, file: Path) -> bool:
        """Format 1 listed only the names that its results start with."""
        if file.name in _TABLES_IN_FORMAT_1:
            return bool(self._in_format_1)
        return _ENDINGS.sub("", file.name) in self._in_format_1

    def key_of(self, name: str) -> str | None:
        return self.made.get(name, {}).get("key")

    def result_name(self, file_name: str) -> str:
        """The name in this list that a result's file belongs to. A picture can have a name like a scan's slice."""
        stem = Path(file_name).stem
        return stem if stem in self.made else _ENDINGS.sub("", file_name)

    def take_names(self, contents: Mapping[str, str]) -> None:
        """For the files that could be read, by their fingerprints. One that is absent for now keeps its earlier one."""
        self.note("content", {name: content for name, content in contents.items() if content})

    def note(self, field: str, values: Mapping[str, Any]) -> None:
        """A file has the field under its latest name only, since its name depends on the others in its batch."""
        sources = {str(self._files[name]) for name in values}
        with turn_lock(self._file.parent):
            self.made = self._file.read_json(default={})  # another command may have added to it
            self._require_free_names(values)
            for made in self.made.values():
                if made.get("source") in sources:
                    made.pop(field, None)
            for name, value in values.items():
                made = self.made.setdefault(name, {"format": _FORMAT})
                made |= {"source": str(self._files[name]), field: value}
            self._file.write_json(self.made)

    def _require_free_names(self, names: Iterable[str]) -> None:
        for name in names:
            file = self._files[name]
            made = self.made.get(name, {})
            earlier = Place.of(made.get("source", file))
            if _are_different_files(earlier, made.get("content", ""), file):
                raise InputError(
                    f"{self._file.parent} has results named {name} from {earlier}, which those of {file} would "
                    "replace. Give all such files in one command, so that their folders enter the names, "
                    "or choose another --out."
                )


def _found(given: str | Path | Place) -> list[Place]:
    """What a name or a pattern stands for. One that finds nothing stays, to be reported as a missing file."""
    place = Place.of(given)
    if isinstance(given, Place) or place.exists():
        return [place]
    return matching(given) or [place]


def _name_parts(file: Place) -> list[str]:
    is_folder = file.fetch().is_dir()
    own_name = file.name if is_folder else _SUFFIXES.sub("", file.name, count=1)
    return [*file.path.parts[1:-1], own_name]


def _are_different_files(earlier: Place, earlier_content: str, file: Place) -> bool:
    if earlier == file:
        return False
    if not earlier.exists():  # it has been moved, or another person's file has the same name
        return bool(earlier_content) and earlier_content != content_of(file)
    return earlier.is_remote or file.is_remote or not file.exists() or not earlier.path.samefile(file.path)
