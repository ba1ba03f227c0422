"""Where alzray keeps its files, and how it writes and fingerprints them."""

from __future__ import annotations

import errno
import functools
import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from alzray import s3
from alzray.errors import InputError

PACKAGE = Path(__file__).resolve().parent
_S3_ADDRESS = re.compile(r"s3:/+(.+)", re.IGNORECASE)  # a `Path` keeps one of the two slashes
_DRAFT, _PACKED = ".partial-", ".zip"
_FULL_BYTES = 50_000_000  # about what a failed draft gives back


def home() -> Path:
    """The folder of the embedded MLflow store and, by default, of the input cache."""
    if is_address(given := os.environ.get("ALZRAY_HOME") or platformdirs.user_data_dir("alzray")):
        raise InputError(f"ALZRAY_HOME is {given}, but must be a folder. The cache can be on S3: set ALZRAY_CACHE.")
    return Path(given).expanduser().absolute()


def is_address(given: str | Path) -> bool:
    return bool(re.match(r"[A-Za-z]\w+:/", str(given)))


def writable(given: str | Path) -> Path:
    """Like `local`, for a place to write to: `gs://x` must not become a folder named `gs:`."""
    if is_address(given) and not _S3_ADDRESS.match(str(given)):
        raise InputError(f"{given}: give a folder or an s3:// address. Other storage must be mounted.")
    return local(given)


def local(given: str | Path, folder: Path | None = None) -> Path:
    """The path for a user's path or S3 address. A relative one starts at `folder`, or at the current folder."""
    if address := _S3_ADDRESS.match(str(given)):
        (home() / s3.COPIES).mkdir(mode=0o700, parents=True, exist_ok=True)
        given = home() / s3.COPIES / address[1]
    path = (folder or Path.cwd()) / os.path.expanduser(given)
    return Path(os.path.normpath(path)) if s3.is_copy(path) else path


def as_given(text: object) -> str:
    """`text` with the path of each copy as its S3 address again."""
    return str(text).replace(f"{home() / s3.COPIES}/", "s3://") if s3.COPIES in str(text) else str(text)


def refreshed(path: Path) -> Path:
    """For reading a file or folder that may have changed."""
    if s3.is_copy(path):
        s3.refresh(path)
    return path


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


def digest(*parts: Any) -> str:
    """A fingerprint of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def content_digest(*paths: Path) -> str:
    """A fingerprint of the bytes in files and folders, whatever they are called."""
    hashes = []
    for path in paths:
        for file in (entry for entry in path.rglob("*") if entry.is_file()) if path.is_dir() else [path]:
            with file.open("rb") as stream:
                hashes.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digest(sorted(hashes))


@functools.cache
def code_digest(*patterns: str) -> str:
    """A fingerprint of the package's own files that match `patterns`, so that no change outlives a cache."""
    files = [file for pattern in patterns for file in PACKAGE.glob(pattern)]
    if not all(any(PACKAGE.glob(pattern)) for pattern in patterns):
        raise FileNotFoundError(f"the installation lacks some of {patterns}")
    return content_digest(*files)
