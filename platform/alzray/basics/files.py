"""Writing local files and folders whole, so that a reader never sees half of one."""

from __future__ import annotations

import errno
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError

_FULL_BYTES = 50_000_000  # about what a failed draft gives back


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a path at which to make a file or folder. It becomes `target` only once it is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # The name ends as the target's does, since writers choose a format by suffix.
    draft = target.with_name(f".partial-{uuid.uuid4().hex[:12]}-{target.name}")
    try:
        yield draft
        try:
            os.replace(draft, target)
        except OSError:
            # Folders are named by their content, so one that another process finished first is as good.
            if not (draft.is_dir() and target.is_dir()):
                raise
    finally:
        remove(draft)


def remove(path: Path) -> None:
    """Removes a file or a folder, if it is there."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def copy(source: Path, target: Path) -> None:
    """Copies a file or a folder."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target)
    else:
        shutil.copyfile(source, target)


def write_text(target: Path, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(target: Path, value: Any) -> None:
    write_text(target, json.dumps(value, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


@contextmanager
def blaming_a_full_disk(*folders: Path) -> Iterator[None]:
    """Names a full disk as the cause of a failure.

    Each library has its own error for one, and some fail only later, on what they half wrote.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        for folder in folders:
            if folder.is_dir() and shutil.disk_usage(folder).free < _FULL_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder)) from error
        raise
