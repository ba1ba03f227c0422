"""The one rule for results: never replace an input, or a file that is not as alzray wrote it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Self

import filelock

from alzray.basics.digests import content_digest, digest
from alzray.basics.errors import InputError, some
from alzray.basics.files import read_json, remove, write_json
from alzray.basics.home import home, private_folder
from alzray.store.addresses import refreshed, writable

_RECORD, _FORMAT = ".alzray-files.json", 1
_BEING_WRITTEN = ""  # in place of a fingerprint, so that a run which was killed can still resume
_EDITABLE = ("qc.csv",)  # users write their verdicts in it, and those are carried over


def lasting_folder(path: str | Path) -> Path:
    """Makes an output folder, unless it would vanish with the job."""
    path = writable(path)
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and "runtime_resources" in path.parts:
        raise InputError(
            f"{path} is inside the job's temporary copy of your working folder, which Ray deletes. "
            "Give an absolute path on storage that lasts."
        )
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be used as a folder: {error.strerror}.") from None
    return path


class Outputs:
    """A context manager for one command's results in `folder`. Each is claimed before it is written."""

    def __init__(
        self,
        folder: Path,
        command: str,
        inputs: Iterable[Path] = (),
        is_from_format_1: Callable[[Path], bool] = lambda file: False,
    ) -> None:
        """Format 1 kept no record of its files, so `is_from_format_1` has to know them."""
        self.folder, self._command, self._is_from_format_1 = folder, command, is_from_format_1
        self._inputs = {_identity(file) for file in inputs if os.path.exists(file)}
        self._written, self._claimed = self._read(), set[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        files = {name: refreshed(self.folder / name) for name in self._claimed}
        self._update({name: content_digest(file) if file.is_file() else None for name, file in files.items()})

    def require_replaceable(self, files: Iterable[Path]) -> None:
        if obstacles := [f"{file} {reason}" for file in files if (reason := self._obstacle(file))]:
            raise InputError(f"nothing was replaced, since {some(obstacles, 3)}. Move it, or choose another --out.")

    def claim(self, files: Iterable[Path]) -> None:
        new = {self._name(file): file for file in files if self._name(file) not in self._claimed}
        self.require_replaceable(new.values())
        self._claimed.update(new)
        self._update(dict.fromkeys(new, _BEING_WRITTEN))

    def claimed(self, name: str) -> Path:
        self.claim([self.folder / name])
        return self.folder / name

    def remove(self, files: Iterable[Path]) -> None:
        """Removes those of `files` that could have been replaced."""
        ours = [file for file in files if refreshed(file).is_file() and not self._obstacle(file)]
        for file in ours:
            remove(file)
        self._update(dict.fromkeys(self._name(file) for file in ours if self._name(file) not in self._claimed))

    def is_input(self, file: Path) -> bool:
        return file.exists() and _identity(file) in self._inputs

    def _obstacle(self, file: Path) -> str:
        if not refreshed(file).exists():
            return ""
        if file.is_dir():
            return "is a folder"
        if self.is_input(file):
            return "is one of this command's inputs"
        if self._name(file) not in self._written:
            return "" if self._is_from_format_1(file) else "was not written by alzray"
        command, fingerprint = self._written[self._name(file)]
        if command != self._command:
            return f"is a result of alzray {command}"
        if fingerprint == _BEING_WRITTEN or file.name in _EDITABLE or fingerprint == content_digest(file):
            return ""
        return "has been changed since alzray wrote it"

    def _name(self, file: Path) -> str:
        return file.relative_to(self.folder).as_posix()

    def _read(self) -> dict[str, list[str]]:
        """For each file, the command that wrote it and its fingerprint."""
        record = refreshed(self.folder / _RECORD)
        return dict(read_json(record)["files"]) if record.is_file() else {}

    def _update(self, changes: Mapping[str, str | None]) -> None:
        if not changes:
            return
        # Commands that run side by side, such as the jobs of an array, may share a folder.
        with filelock.FileLock(private_folder(home() / "locks") / digest(str(self.folder.resolve()))):
            self._written = {name: found for name, found in self._read().items() if name not in changes}
            self._written |= {name: [self._command, found] for name, found in changes.items() if found is not None}
            write_json(self.folder / _RECORD, {"format": _FORMAT, "files": self._written})


def starts_with(file: Path, text: str) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(text)) == text.encode()


def _identity(file: Path) -> tuple[int, int]:
    found = file.stat()
    return found.st_dev, found.st_ino
