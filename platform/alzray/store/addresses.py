"""Users' paths and S3 addresses, as paths on this machine."""

from __future__ import annotations

import os
import re
from pathlib import Path

from alzray.basics.errors import InputError
from alzray.basics.home import home, is_address, private_folder
from alzray.store import s3

_S3_ADDRESS = re.compile(r"s3:/+(.+)", re.IGNORECASE)  # a `Path` keeps one of the two slashes


def writable(given: str | Path) -> Path:
    """Like `local`, for a place to write to: `gs://x` must not become a folder named `gs:`."""
    if is_address(given) and not _S3_ADDRESS.match(str(given)):
        raise InputError(f"{given}: give a folder or an s3:// address. Other storage must be mounted.")
    return local(given)


def local(given: str | Path, folder: Path | None = None) -> Path:
    """The path for a user's path or S3 address. A relative one starts at `folder`, or at the current folder."""
    if address := _S3_ADDRESS.match(str(given)):
        private_folder(home() / s3.COPIES)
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
