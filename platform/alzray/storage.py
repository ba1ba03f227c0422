"""Where alzray keeps its files, and how it writes and fingerprints them."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

PACKAGE = Path(__file__).resolve().parent


def home() -> Path:
    """The folder of the input cache and the embedded MLflow store."""
    return Path(os.environ.get("ALZRAY_HOME") or platformdirs.user_data_dir("alzray")).expanduser().absolute()


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a path at which to make a file or folder; it becomes `target` only once it is whole."""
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
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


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
