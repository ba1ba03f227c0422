"""A file or folder as the user named it: on a file system, or on S3.

A `Path` is always local, and reading or writing one never touches the network. Whatever may be on S3 is a `Place`.
Its `fetch` gives a local file to read, and its `send` stores one that was written.
"""

from __future__ import annotations

import glob
import os
import posixpath
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError
from alzray.basics.files import atomic, read_json, remove, write_json
from alzray.basics.home import home, is_address, private_folder
from alzray.store import s3

_COPIES = ".s3-copies"
_S3_ADDRESS = re.compile(r"s3:/+(.+)", re.IGNORECASE)  # a `Path` keeps one of the two slashes


@dataclass(frozen=True)
class Place:
    path: Path  # where this node reads and writes it; for S3, that is a copy
    key: str = ""  # the bucket and key, if it is on S3

    @classmethod
    def of(cls, given: str | Path | Place, folder: Place | None = None) -> Place:
        """The place of a user's path or address. A relative one starts at `folder`, or else at the current folder."""
        if isinstance(given, Place):
            return given
        address = _S3_ADDRESS.match(str(given))
        if address:
            return _on_s3(private_folder(home() / _COPIES), address[1])
        path = os.path.expanduser(given)
        if os.path.isabs(path):
            return cls(Path(path))
        return (folder or cls(Path.cwd())) / path

    @classmethod
    def to_write(cls, given: str | Path | Place) -> Place:
        """Like `of`, but `gs://x` is refused, where it would become a folder named `gs:`."""
        place = cls.of(given)
        if is_address(str(given)) and not place.is_remote:
            raise InputError(f"{given}: give a folder or an s3:// address. Other storage must be mounted.")
        return place

    def __str__(self) -> str:
        return f"s3://{self.key}" if self.is_remote else str(self.path)

    def __truediv__(self, name: str) -> Place:
        if self.is_remote:
            return _on_s3(self._copies, f"{self.key}/{name}")
        return Place(self.path / name)

    @property
    def is_remote(self) -> bool:
        return bool(self.key)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def parent(self) -> Place:
        return self / ".." if self.is_remote else Place(self.path.parent)

    def exists(self) -> bool:
        if self.is_remote:
            return s3.exists(self.key)
        return _exists_by_now(self.path)

    def names(self) -> list[str]:
        """Of what lies in this folder, if there is one."""
        if self.is_remote:
            return s3.names(self.key)
        return os.listdir(self.path) if self.path.is_dir() else []

    def fetch(self) -> Path:
        """A local path with what is there now. If nothing is, the path does not exist."""
        if self.is_remote:
            s3.mirror(self.key, self.path, scratch=private_folder(self._copies))
        return self.path

    def send(self) -> None:
        """Stores the file that was written at `path`."""
        if self.is_remote:
            s3.upload(self.path, self.key)

    def send_packed(self, folder: Path) -> None:
        """Stores a local folder as one zip file at this place, so that it is never seen in part."""
        if not self.is_remote:
            return
        with tempfile.TemporaryDirectory(prefix=".", dir=private_folder(self._copies)) as scratch:
            packed = Path(scratch) / "packed"
            with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
                for file in folder.rglob("*"):
                    archive.write(file, file.relative_to(folder))
            s3.upload(packed, self.key)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields a local path at which to write this file. It is stored once it is whole."""
        with atomic(self.path) as draft:
            yield draft
            # The draft is sent, since a `fetch` by another process may remove a copy that S3 does not have yet.
            if self.is_remote:
                s3.upload(draft, self.key)

    def read_json(self, default: Any = None) -> Any:
        """The file's value, or `default` if there is no file."""
        try:
            return read_json(self.fetch())
        except FileNotFoundError:
            return default

    def write_json(self, value: Any) -> None:
        with self.writing() as draft:
            write_json(draft, value)

    def remove(self) -> None:
        if self.is_remote:
            s3.delete(self.key)
        remove(self.path)

    @property
    def _copies(self) -> Path:
        """The folder with all copies. It comes from `path`, so that it is the driver's on every node."""
        return self.path.parents[self.key.count("/")]

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        """Lets a study file give a place as text, and writes it back as text."""
        from pydantic_core import core_schema

        def parse(given: object) -> Place:
            if not isinstance(given, str | Path | Place):
                raise ValueError(f"should be a path or an s3:// address, but is {given!r:.80}.")
            return cls.of(given)

        as_text = core_schema.plain_serializer_function_ser_schema(str)
        return core_schema.no_info_plain_validator_function(parse, serialization=as_text)


def matching(pattern: str | Path) -> list[Place]:
    """What a user's glob pattern finds."""
    place = Place.of(pattern)
    if place.is_remote:
        return [Place.of(f"s3://{key}") for key in s3.matching(place.key)]
    # Only what the user typed is a pattern. The current folder's own name may have brackets.
    found = [Place.of(path) for path in glob.glob(os.path.expanduser(pattern))]
    return sorted(found, key=lambda match: match.path)


def with_addresses(message: object) -> str:
    """A message from code that saw only local files, with each copy called by its S3 address again."""
    text = str(message)
    if _COPIES not in text:
        return text
    return text.replace(f"{home() / _COPIES}/", "s3://")


def _on_s3(copies: Path, key: str) -> Place:
    # From the root, no number of `..` can lead out of the folder of copies.
    plain_key = posixpath.normpath(f"/{key}").lstrip("/")
    if not plain_key:
        raise InputError(f"s3://{key} names no bucket.")
    return Place(copies / plain_key, plain_key)


def _exists_by_now(path: Path) -> bool:
    """NFS remembers for up to a minute that a name was absent, unless its folder is opened again."""
    if os.path.exists(path):
        return True
    if path == path.parent or not _exists_by_now(path.parent):
        return False
    with suppress(OSError):  # a folder may be closed to listing, or be a file
        os.scandir(path.parent).close()
    return os.path.exists(path)
