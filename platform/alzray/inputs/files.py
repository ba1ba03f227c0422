"""Finding and fingerprinting the files that a cohort names."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from alzray.basics.digests import content_digest
from alzray.store.addresses import refreshed

READER_THREADS = 8
_ANALYZE = (".hdr", ".img", ".hdr.gz", ".img.gz")


@dataclass(frozen=True)
class Located:
    """One visit's files for one input."""

    files: tuple[Path, ...]
    digests: tuple[str, ...] = ()
    problem: str = ""

    @property
    def content(self) -> str:
        """The fingerprint of the scan, picture or recording itself."""
        return self.digests[0] if self.digests else ""


def locate(files_by_visit: Sequence[tuple[Path, ...]]) -> list[Located]:
    with ThreadPoolExecutor(READER_THREADS) as pool:
        return list(pool.map(_locate, files_by_visit))


def _locate(files: tuple[Path, ...]) -> Located:
    digests = []
    for path in files:
        parts = stored_parts(path)  # outside the `try`: an outage of S3 is no fault of this file
        try:
            if path.is_file() and path.stat().st_size == 0:
                return Located(files, problem=f"{path}: the file is empty")
            digests.append(content_digest(*parts or [path]))
        except FileNotFoundError:
            return Located(files, problem=f"{path}: there is no such file")
        except (OSError, ValueError) as error:
            return Located(files, problem=f"{path}: cannot be read ({getattr(error, 'strerror', error)})")
    return Located(files, tuple(digests))


def stored_parts(path: Path) -> list[Path]:
    """Nothing if `path` is absent. An Analyze scan is its header, its voxels and perhaps a .mat, whichever is named."""
    if not os.path.exists(refreshed(path)):
        return []
    if (suffix := next((suffix for suffix in _ANALYZE if path.name.lower().endswith(suffix)), None)) is None:
        return [path]
    stem = path.name[: -len(suffix)]
    names = {stem + spelled for other in (*_ANALYZE, ".mat") for spelled in (other, other.upper())}
    return [part for part in map(path.with_name, names) if refreshed(part).is_file()]
