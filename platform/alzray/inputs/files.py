"""Finding and fingerprinting the files that a cohort names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from alzray.basics.digests import content_digest
from alzray.store.place import Place

READER_THREADS = 8
_ANALYZE = (".hdr", ".img", ".hdr.gz", ".img.gz")


@dataclass(frozen=True)
class Located:
    """One visit's files for one input. Those with `digests` can be read on this machine, at their `path`."""

    files: tuple[Place, ...]
    digests: tuple[str, ...] = ()
    problem: str = ""

    @property
    def content(self) -> str:
        """The fingerprint of the scan, picture or recording itself."""
        return self.digests[0] if self.digests else ""


def locate(files_by_visit: Sequence[tuple[Place, ...]]) -> list[Located]:
    with ThreadPoolExecutor(READER_THREADS) as pool:
        return list(pool.map(_locate, files_by_visit))


def fetched_parts(file: Place) -> list[Path]:
    """The local files that make up `file`, and none if it is absent.

    An Analyze scan is its header, its voxels and perhaps a .mat file, whichever of them is named.
    """
    if not os.path.exists(file.fetch()):
        return []
    suffixes = [suffix for suffix in _ANALYZE if file.name.lower().endswith(suffix)]
    if not suffixes:
        return [file.path]
    stem = file.name[: -len(suffixes[0])]
    parts = []
    for suffix in (*_ANALYZE, ".mat"):
        parts += [(file.parent / f"{stem}{spelling}").fetch() for spelling in (suffix, suffix.upper())]
    return [part for part in parts if part.is_file()]


def _locate(files: tuple[Place, ...]) -> Located:
    digests = []
    for file in files:
        parts = fetched_parts(file)  # outside the `try`: an outage of S3 is no fault of this file
        try:
            if file.path.is_file() and file.path.stat().st_size == 0:
                return Located(files, problem=f"{file}: the file is empty")
            # Without any parts, opening the file itself tells whether it is absent or forbidden.
            digests.append(content_digest(*parts) if parts else content_digest(file.path))
        except FileNotFoundError:
            return Located(files, problem=f"{file}: there is no such file")
        except (OSError, ValueError) as error:
            return Located(files, problem=f"{file}: cannot be read ({getattr(error, 'strerror', error)})")
    return Located(files, tuple(digests))
