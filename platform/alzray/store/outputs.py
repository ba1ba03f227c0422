"""The one rule for results: never replace an input, or a file that is not as alzray wrote it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import filelock

from alzray.basics.digests import content_digest, digest
from alzray.basics.errors import InputError, some
from alzray.basics.home import home, private_folder
from alzray.store.place import Place

_LISTING = ".alzray-files.json"
_FORMAT = 1
_BEING_WRITTEN = ""  # in place of a fingerprint, so that a run which was killed can still resume
_EDITABLE = ("qc.csv",)  # users write their verdicts in it, and those are carried over


def lasting_folder(given: str | Path | Place) -> Place:
    """Makes an output folder, unless it would vanish with the job."""
    folder = Place.to_write(given)
    if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ and "runtime_resources" in folder.path.parts:
        raise InputError(
            f"{folder} is inside the job's temporary copy of your working folder, which Ray deletes. "
            "Give an absolute path on storage that lasts."
        )
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{folder} cannot be used as a folder: {error.strerror}.") from None
    return folder


class Outputs:
    """A context manager for one command's results in `folder`.

    The command claims each file by name, and writes it as a local file. What it wrote is stored when it leaves.
    """

    def __init__(
        self,
        folder: Place,
        command: str,
        inputs: Iterable[Place] = (),
        is_from_format_1: Callable[[Path], bool] = lambda file: False,
    ) -> None:
        """Format 1 kept no list of its files, so `is_from_format_1` has to know them."""
        self.folder = folder
        self._command = command
        self._is_from_format_1 = is_from_format_1
        self._inputs = {_identity(given.path) for given in inputs if os.path.exists(given.path)}
        self._lock = turn_lock(folder)
        self._listed = self._read_listing()
        self._claimed: dict[str, int | None] = {}  # each with the time of its local file when it was last in store
        self._shared: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        sent = self.send()
        fingerprints = {name: self._fingerprint(name, name in sent) for name in self._claimed.keys() - self._shared}
        with self._lock:  # another command may be adding to the shared files
            fingerprints |= {name: self._fingerprint(name, name in sent) for name in self._shared}
            self._update_listing(fingerprints)

    def claim(self, names: Iterable[str]) -> None:
        """Refuses if any of these files may not be written. Each call rewrites the list, so claim many at once."""
        new = [name for name in names if name not in self._claimed]
        if not new:
            return
        with self._lock:
            self._listed = self._read_listing()
            self.require_replaceable(new)
            self._claimed |= {name: self._changed_at(name) for name in new}
            self._write_listing(dict.fromkeys(new, _BEING_WRITTEN))

    @contextmanager
    def rewriting(self, names: Iterable[str]) -> Iterator[None]:
        """For claimed files that commands running side by side all add to. Each then reads and writes in its turn."""
        being_written = dict.fromkeys(names, _BEING_WRITTEN)
        self._shared.update(being_written)
        with self._lock:
            self._update_listing(being_written)
            yield
            self.send()

    def path(self, name: str) -> Path:
        """Claims a file, and returns where to write it."""
        self.claim([name])
        return (self.folder / name).path

    def existing(self, name: str) -> Path | None:
        """Where to read a file of the folder, if it has one of that name."""
        if self._is_unsent(name):
            return (self.folder / name).path
        file = (self.folder / name).fetch()
        if name in self._claimed:
            self._claimed[name] = self._changed_at(name)
        return file if file.is_file() else None

    def send(self) -> set[str]:
        """Stores the files that have been written so far, and returns their names."""
        unsent = set(filter(self._is_unsent, self._claimed))
        for name in unsent:
            (self.folder / name).send()
            self._claimed[name] = self._changed_at(name)
        return unsent

    def finish(self, name: str) -> None:
        """Stores a file that the command is done with, so that the user's edits meanwhile count as theirs."""
        self._update_listing({name: self._fingerprint(name, name in self.send())})
        del self._claimed[name]

    def require_replaceable(self, names: Iterable[str]) -> None:
        obstacles = []
        for name in names:
            reason = self.obstacle(name)
            if reason:
                obstacles.append(f"{self.folder / name} {reason}")
        if obstacles:
            raise InputError(f"nothing was replaced, since {some(obstacles, 3)}. Move it, or choose another --out.")

    def remove(self, names: Iterable[str]) -> None:
        """Removes those of these files that could have been replaced."""
        ours = [name for name in names if self.existing(name) and not self.obstacle(name)]
        for name in ours:
            (self.folder / name).remove()
        self._update_listing({name: None for name in ours if name not in self._claimed})

    def listed_names(self) -> list[str]:
        """The files in the folder that this command has written, in any run."""
        return [name for name, (command, _) in self._listed.items() if command == self._command]

    def are_as_written(self) -> bool:
        """Whether all of this command's files are there, and none has been edited."""
        for name, (command, fingerprint) in self._listed.items():
            file = self.existing(name)
            if command == self._command and (file is None or content_digest(file) != fingerprint):
                return False
        return True

    def is_input(self, name: str) -> bool:
        file = (self.folder / name).path
        return file.exists() and _identity(file) in self._inputs

    def obstacle(self, name: str) -> str:
        """Why a file may not be replaced, or "" if it may."""
        file = self.existing(name)
        if (self.folder / name).path.is_dir():
            return "is a folder"
        if file is None:
            return ""
        if self.is_input(name):
            return "is one of this command's inputs"
        if name not in self._listed:
            return "" if self._is_from_format_1(file) else "was not written by alzray"
        command, fingerprint = self._listed[name]
        if command != self._command:
            return f"is a result of alzray {command}"
        if fingerprint == _BEING_WRITTEN or file.name in _EDITABLE or fingerprint == content_digest(file):
            return ""
        return "has been changed since alzray wrote it"

    def _fingerprint(self, name: str, was_just_sent: bool) -> str | None:
        file = self.path(name) if was_just_sent else self.existing(name)  # a worker may have stored it
        return content_digest(file) if file else None

    def _is_unsent(self, name: str) -> bool:
        return name in self._claimed and self._changed_at(name) not in (None, self._claimed[name])

    def _changed_at(self, name: str) -> int | None:
        file = (self.folder / name).path
        return file.stat().st_mtime_ns if file.is_file() else None

    def _read_listing(self) -> dict[str, list[str]]:
        """For each file, the command that wrote it and its fingerprint."""
        return dict((self.folder / _LISTING).read_json(default={"files": {}})["files"])

    def _update_listing(self, fingerprints: Mapping[str, str | None]) -> None:
        if not fingerprints:
            return
        with self._lock:
            self._listed = self._read_listing()
            self._write_listing(fingerprints)

    def _write_listing(self, fingerprints: Mapping[str, str | None]) -> None:
        """None takes a file off the list. The caller has held the lock since the list was read."""
        for name, fingerprint in fingerprints.items():
            if fingerprint is None:
                self._listed.pop(name, None)
            else:
                self._listed[name] = [self._command, fingerprint]
        (self.folder / _LISTING).write_json({"format": _FORMAT, "files": self._listed})


def turn_lock(folder: Place) -> filelock.BaseFileLock:
    """Commands that run side by side, such as the jobs of an array, may share a folder. A holder may take it again."""
    return filelock.FileLock(private_folder(home() / "locks") / digest(str(folder.path.resolve())), is_singleton=True)


def starts_with(file: Path, text: str) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(text)) == text.encode()


def _identity(file: Path) -> tuple[int, int]:
    found = file.stat()
    return found.st_dev, found.st_ino
