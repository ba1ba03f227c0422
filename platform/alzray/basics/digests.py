"""Fingerprints of values, files and the package's own code."""

from __future__ import annotations

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parents[1]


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
