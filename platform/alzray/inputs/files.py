"""Finding and fingerprinting the files that a cohort names."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from alzray.basics.digests import content_digest, digest
from alzray.basics.errors import raise_if_of_the_storage
from alzray.inputs.contract import ComputedInput
from alzray.store.place import Place
from alzray.tables.table import Table

READER_THREADS = 8
_ANALYZE = (".hdr", ".img", ".hdr.gz", ".img.gz")


@dataclass(frozen=True)
class Located:
    """One visit's files for one input. Those with `digests` can be read on this machine, at their `path`."""

    files: tuple[Place, ...]
    digests: tuple[str, ...] = ()
    problem: str = ""
    text: str = ""  # a cell that takes the place of the files
    cell: str = ""  # where that stands

    @property
    def is_given(self) -> bool:
        return bool(self.files or self.text)

    @property
    def content(self) -> str:
        """The fingerprint of the scan, picture or recording itself."""
        return self.digests[0] if self.digests else ""


def locate(spec: ComputedInput, table: Table) -> list[Located] | None:
    """None for an input that is made from other inputs alone."""
    texts = spec.texts(table)
    if texts is not None:
        cells = [f"{place}, column '{spec.cohort_columns()[0]}'" for place in table.places]
        pairs = zip(texts, cells, strict=True)
        return [Located((), (digest(text),) if text else (), text=text, cell=cell) for text, cell in pairs]
    files_by_visit = spec.files(table)
    if files_by_visit is None:
        return None
    with ThreadPoolExecutor(READER_THREADS) as pool:
        return list(pool.map(_locate, files_by_visit))


def content_of(file: Place) -> str:
    """Its fingerprint, or "" if it cannot be read."""
    return _locate((file,)).content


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
            raise_if_of_the_storage(error)
            return Located(files, problem=f"{file}: cannot be read ({getattr(error, 'strerror', error)})")
    return Located(files, tuple(digests))
