"""Fingerprints of values and of files."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(*parts: Any) -> str:
    """A fingerprint of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def content_digest(*paths: Path) -> str:
    """A fingerprint of the bytes in files and folders, whatever they are called."""
    hashes = []
    for path in paths:
        for file in _files_in(path):
            with file.open("rb") as stream:
                hashes.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digest(sorted(hashes))


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [entry for entry in path.rglob("*") if entry.is_file()]
