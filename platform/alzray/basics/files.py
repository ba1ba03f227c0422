"""Writing files and records whole, on disk or on S3."""

from __future__ import annotations

import errno
import json
import os
import shutil
import tempfile
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError
from alzray.store import s3
from alzray.store.addresses import as_given, refreshed

_DRAFT, _PACKED = ".partial-", ".zip"
_FULL_BYTES = 50_000_000  # about what a failed draft gives back


def is_stored(record: Path) -> bool:
    """Whether a file or folder that never changes has been written. If so, it can be read at its path."""
    if not s3.is_copy(record):
        return record.exists()
    if record.suffix:
        return s3.exists(record) and (record.is_file() or refreshed(record).is_file())
    if not s3.exists(packed := record.with_suffix(_PACKED)):
        return False
    try:
        if not record.is_dir():
            with _drafted(record) as draft, tempfile.TemporaryDirectory(dir=record.parent) as scratch:
                s3.download(packed, archive := Path(scratch) / packed.name)
                shutil.unpack_archive(archive, draft)
    except (shutil.ReadError, zipfile.BadZipFile):  # damaged, so it is to be made again
        s3.delete(packed)
        return False
    return True


def fetched(record: Path) -> Path:
    """For reading a record that is known to be stored, perhaps by another node."""
    if not record.exists() and not is_stored(record):
        raise FileNotFoundError(errno.ENOENT, "a result is missing, or this node cannot see it", as_given(record))
    return record


def remove(path: Path) -> None:
    if s3.is_copy(path):
        s3.delete(path.with_suffix(_PACKED) if path.is_dir() else path)
    shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink(missing_ok=True)


def send(source: Path, target: Path) -> None:
    """Stores `source` as `target`, if that is on S3. A folder goes as one archive, so it is never seen in part."""
    if s3.is_copy(target) and source.is_dir():
        with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
            with zipfile.ZipFile(packed := Path(scratch) / "packed", "w", strict_timestamps=False) as archive:
                for file in source.rglob("*"):
                    archive.write(file, file.relative_to(source))
            s3.upload(packed, target.with_suffix(_PACKED))
    elif s3.is_copy(target):
        s3.upload(source, target)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a path at which to make a file or folder; it becomes `target` only once it is whole."""
    with _drafted(target) as draft:
        yield draft
        if not any(part.startswith(_DRAFT) for part in target.parts):  # or it travels with its folder
            send(draft, target)


@contextmanager
def _drafted(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    # The name ends as the target's does, since writers choose a format by suffix.
    draft = target.with_name(f"{_DRAFT}{uuid.uuid4().hex[:12]}-{target.name}")
    try:
        yield draft
        try:
            os.replace(draft, target)
        except OSError:
            # Folders are named by their content, so one that another process finished first is as good.
            if not (draft.is_dir() and target.is_dir()):
                raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


@contextmanager
def blaming_a_full_disk(*folders: Path) -> Iterator[None]:
    """Each library has its own error for a full disk, and some fail only later, on what they half wrote."""
    try:
        yield
    except Exception as error:
        full = [folder for folder in folders if folder.is_dir() and shutil.disk_usage(folder).free < _FULL_BYTES]
        if full and not isinstance(error, InputError):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(full[0])) from error
        raise


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))
