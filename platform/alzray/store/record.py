"""A folder that is written once and never changes, such as a cache entry or a finished fit."""

from __future__ import annotations

import errno
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from alzray.basics.files import atomic, remove
from alzray.store import s3
from alzray.store.place import Place


@dataclass(frozen=True)
class Record:
    """It is named by all that decides its content, so a copy never goes stale. On S3 it is one zip file."""

    place: Place

    @property
    def name(self) -> str:
        return self.place.name

    def exists(self) -> bool:
        """Whether it has been stored whole. A damaged zip file is removed, so that the record is made again."""
        if not self.place.is_remote:
            return self.place.exists()
        if not self._packed.exists():
            return False
        if self.place.path.is_dir():
            return True
        try:
            self._unpack()
        except (shutil.ReadError, zipfile.BadZipFile):
            self._packed.remove()
            return False
        return True

    def fetch(self) -> Path:
        """The local folder of a record that is known to be stored, perhaps by another node."""
        if not self.place.path.exists() and not self.exists():
            raise FileNotFoundError(errno.ENOENT, "a result is missing, or this node cannot see it", str(self.place))
        return self.place.path

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields an empty local folder to fill. It is stored once it is whole."""
        with atomic(self.place.path) as draft:
            draft.mkdir()
            yield draft
            if self.place.is_remote:
                self._packed.send_packed(draft)

    def forget_copy(self) -> None:
        """The next reader gets it from S3 again."""
        assert self.place.is_remote
        remove(self.place.path)

    def remove(self) -> None:
        if self.place.is_remote:
            self._packed.remove()
        remove(self.place.path)

    @property
    def _packed(self) -> Place:
        return self.place.parent / f"{self.name}.zip"

    def _unpack(self) -> None:
        with atomic(self.place.path) as draft, tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
            archive = Path(scratch) / self._packed.name
            s3.download(self._packed.key, archive)
            shutil.unpack_archive(archive, draft)
