"""S3, through copies on each node's own disk.

`s3://bucket/key` is worked on as `<ALZRAY_HOME>/.s3-copies/bucket/key`. The path alone says which object it copies,
so it means the same on every node, and readers and writers need know nothing of S3.
"""

from __future__ import annotations

import errno
import functools
import glob
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alzray.basics.errors import require_extra
from alzray.basics.home import private_folder

COPIES = ".s3-copies"
_REFUSALS = ("NoSuchBucket", "AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "403")


def is_copy(path: Path) -> bool:
    return COPIES in path.parts[:-1]


def address(path: Path) -> str:
    return "s3://" + "/".join(path.parts[path.parts.index(COPIES) + 1 :])


def exists(path: Path) -> bool:
    return bool(_objects(path))


def upload(file: Path, path: Path) -> None:
    with connected(path) as (client, bucket, key):
        client.upload_file(str(file), bucket, key)


def download(path: Path, file: Path, stamp_ns: int | None = None) -> None:
    """`file` appears whole, and no draft shows beside it, where it could pass for a part of its folder."""
    copies = private_folder(Path(*path.parts[: path.parts.index(COPIES) + 1]))
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=copies) as scratch, connected(path) as (client, bucket, key):
        client.download_file(bucket, key, draft := f"{scratch}/draft")
        if stamp_ns:
            os.utime(draft, ns=(stamp_ns, stamp_ns))
        os.replace(draft, file)


def matching(pattern: Path) -> list[Path]:
    """As `glob` would find them, if the bucket were a folder."""
    fixed = next(folder for folder in pattern.parents if not glob.has_magic(str(folder)))
    reached = {Path(*file.parts[: len(pattern.parts)]) for file in _objects(fixed)}
    return sorted(path for path in reached if path.match(str(pattern)))


def delete(path: Path) -> None:
    with connected(path) as (client, bucket, key):
        client.delete_object(Bucket=bucket, Key=key)


def refresh(path: Path) -> None:
    """Makes the copy of a file or folder equal to what S3 has now. An unchanged file is not fetched again."""
    objects = _objects(path)
    for stale in {file for file in (path, *path.rglob("*")) if file.is_file()} - set(objects):
        stale.unlink(missing_ok=True)
    if not objects and path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    for file, found in objects.items():
        # S3's times are whole seconds, so the copy's nanoseconds carry the tag that changes with the content.
        stamp = int(found["LastModified"].timestamp()) * 10**9 + zlib.crc32(found["ETag"].encode()) % 10**9
        if not file.is_file() or file.stat().st_mtime_ns != stamp:
            download(file, file, stamp)


@contextmanager
def connected(path: Path) -> Iterator[tuple[Any, str, str]]:
    """The client, bucket and key of a copy. Failures are `OSError`s, so none is blamed on a file or a trial."""
    client, at = _client(), path.parts.index(COPIES)
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

    try:
        yield client, path.parts[at + 1], "/".join(path.parts[at + 2 :])
    except (Boto3Error, BotoCoreError, ClientError) as error:
        if isinstance(error, NoCredentialsError | ParamValidationError) or any(
            f"({c})" in str(error) for c in _REFUSALS
        ):
            remedy = "Check the bucket's name, your AWS credentials and AWS_ENDPOINT_URL"
            raise PermissionError(errno.EACCES, f"{error}. {remedy}", address(path)) from None
        raise OSError(errno.ENOENT if "(404)" in str(error) else errno.EIO, str(error), address(path)) from None


def _objects(path: Path) -> dict[Path, dict[str, Any]]:
    """The object at `path`, or else those below it."""
    with connected(path) as (client, bucket, key):
        first = client.list_objects_v2(Bucket=bucket, Prefix=key, MaxKeys=1).get("Contents", [])
        if not first or first[0]["Key"] == key:
            return {path: first[0]} if first else {}
        prefix = key and f"{key}/"
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        below = {found["Key"].removeprefix(prefix): found for page in pages for found in page.get("Contents", [])}
    # A key is any text. One such as `../x` must not place a file outside the copy.
    return {path / name: found for name, found in below.items() if not {"", ".", ".."} & set(name.split("/"))}


@functools.cache
def _client() -> Any:
    boto3 = require_extra("boto3", "s3", "An s3:// address")
    from botocore.config import Config

    return boto3.session.Session().client("s3", config=Config(retries={"mode": "standard", "max_attempts": 8}))
