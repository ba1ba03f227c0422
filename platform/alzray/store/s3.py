"""S3, through fsspec. A key here starts with its bucket, as in `lab/runs/first`."""

from __future__ import annotations

import errno
import functools
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alzray.basics.errors import AlzrayError, require_extra
from alzray.basics.files import remove

_REMEDY = "Check the bucket's name, your AWS credentials and AWS_ENDPOINT_URL"
_CONFLICT_STATUSES = (409, 412)

taken_over: set[str] = set()  # the folders whose lease this process has lost


class Conflict(Exception):
    """A conditional write found the object in another state."""


def exists(key: str) -> bool:
    return _details(key) is not None


def upload(file: Path, key: str) -> None:
    _require_still_ours(key)
    with _connected(key) as files:
        files.put_file(str(file), key)


def download(key: str, file: Path) -> None:
    with _connected(key) as files:
        files.get_file(key, str(file))


def delete(key: str) -> None:
    _require_still_ours(key)
    with _connected(key) as files:
        files.rm_file(key)


def matching(pattern: str) -> list[str]:
    """The keys of the files and folders that a glob pattern finds."""
    with _connected(pattern) as files:
        return sorted(files.glob(pattern))


def names(key: str) -> list[str]:
    with _connected(key) as files:
        try:
            listed = files.ls(key)
        except FileNotFoundError as error:
            if _is_about_the_bucket(error):
                raise
            return []
    return [found.removeprefix(f"{key}/") for found in listed if found.rstrip("/") != key]


def mirror(key: str, copy: Path, scratch: Path) -> None:
    """Makes `copy` equal to the file or folder at `key`, or removes it if there is none.

    An unchanged file is not downloaded again. Drafts lie in `scratch`, where they cannot pass for a part of a folder.
    """
    objects = _objects(key, copy)
    if not objects:
        remove(copy)
    for file in [copy, *copy.rglob("*")]:
        if file.is_file() and file not in objects:
            remove(file)
    for file, details in objects.items():
        stamp = _stamp_ns(details)
        if file.is_file() and file.stat().st_mtime_ns == stamp:
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=scratch) as folder:
            draft = Path(folder) / "draft"
            download(details["name"], draft)
            os.utime(draft, ns=(stamp, stamp))
            os.replace(draft, file)


def read_with_tag(key: str) -> tuple[bytes, str | None]:
    """A small object's content and its tag, which changes with each write. The tag is None if there is no object."""
    with _connected(key) as files:
        details = _details(key)
        try:
            return (files.cat_file(key), details["ETag"]) if details else (b"", None)
        except FileNotFoundError:  # it was deleted between the two requests
            return b"", None


def write_if_unchanged(key: str, content: bytes, tag: str | None) -> str:
    """Writes an object only if it still has `tag` or, for None, does not exist. Returns its new tag."""
    condition = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
    with _connected(key) as files:
        try:
            return str(files.pipe_file(key, content, **condition)["ETag"])
        except OSError as error:
            if _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode") in _CONFLICT_STATUSES:
                raise Conflict from None
            raise


def _require_still_ours(key: str) -> None:
    for folder in list(taken_over):
        if key.startswith(f"{folder}/"):
            raise AlzrayError(f"another run has taken over s3://{folder}, so this one has stopped writing there.")


def _details(key: str) -> dict[str, Any] | None:
    with _connected(key) as files:
        try:
            return dict(files.info(key))
        except FileNotFoundError as error:
            if _is_about_the_bucket(error):
                raise
            return None


def _objects(key: str, copy: Path) -> dict[Path, dict[str, Any]]:
    """The object at `key`, or else those below it, each under the path of its copy."""
    details = _details(key)
    if details is None:
        return {}
    if details["type"] == "file":
        return {copy: details}
    with _connected(key) as files:
        listing = files.find(key, detail=True)
    objects = {}
    for name, found in listing.items():
        parts = name.removeprefix(f"{key}/").split("/")
        # A key is any text. One such as `../x` must not place a file outside the copy.
        if found["type"] == "file" and not {"", ".", ".."} & set(parts):
            objects[copy.joinpath(*parts)] = found
    return objects


def _stamp_ns(details: dict[str, Any]) -> int:
    """S3's times are whole seconds, so a copy's nanoseconds carry the tag that changes with the content."""
    seconds = int(details["LastModified"].timestamp())
    return seconds * 10**9 + zlib.crc32(details["ETag"].encode()) % 10**9


@contextmanager
def _connected(key: str) -> Iterator[Any]:
    """Yields the file system. Every failure becomes an `OSError`, so that none is blamed on a scan or a trial."""
    files = _file_system()
    from botocore.exceptions import BotoCoreError, NoCredentialsError, ParamValidationError

    address = f"s3://{key}"
    try:
        yield files
    except (OSError, BotoCoreError) as error:
        if getattr(error, "filename", None):  # it is about a local file, or has been explained already
            raise
        is_refusal = isinstance(error, PermissionError | NoCredentialsError | ParamValidationError)
        if is_refusal or _is_about_the_bucket(error):
            raise PermissionError(errno.EACCES, f"{error}. {_REMEDY}", address) from None
        code = errno.ENOENT if isinstance(error, FileNotFoundError) else getattr(error, "errno", None)
        raise OSError(code or errno.EIO, str(error), address) from None


def _is_about_the_bucket(error: Exception) -> bool:
    return bool(_response(error).get("Error", {}).get("Code") == "NoSuchBucket")


def _response(error: Exception) -> dict[str, Any]:
    """The server's own answer, which s3fs keeps as the cause of its errors."""
    return getattr(error.__cause__, "response", None) or {}


@functools.cache
def _file_system() -> Any:
    s3fs = require_extra("s3fs", "s3", "An s3:// address")
    retries = {"mode": "standard", "max_attempts": 8}
    # Other nodes write all the time, so no listing may be remembered.
    return s3fs.S3FileSystem(use_listings_cache=False, config_kwargs={"retries": retries})
