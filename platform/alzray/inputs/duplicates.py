"""Fingerprints that are equal when two files hold the same scan, picture or recording, however it was saved."""

from __future__ import annotations

import gzip
import hashlib
import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

from alzray.basics.digests import content_digest
from alzray.cohort.visits import ArrayFile
from alzray.inputs.cache import checksum
from alzray.inputs.contract import MAIN
from alzray.inputs.files import Located
from alzray.inputs.items import Item

_PACKED = (".nii.gz", ".mgz")


def file_contents(located: Sequence[Located], least_bytes: int = 0) -> list[str]:
    """Equal for the same bytes, also once unpacked: gzip stamps each copy with its own name and time."""
    located = [found if found.content and _size(found) >= least_bytes else Located(()) for found in located]
    paths = [found.files[0].path if found.files else None for found in located]
    if not any(path and path.name.lower().endswith(_PACKED) for path in paths):
        return [found.content for found in located]
    checksums = [_unpacked_checksum(path) if path else None for path in paths]
    unpacked = _confirmed(checksums, lambda at: _unpacked_digest(located[at]))
    return [own or found.content for own, found in zip(unpacked, located, strict=True)]


def computed_contents(items: Sequence[Item], least_bytes: int = 0) -> list[str]:
    """Equal for the same result, as from a WAV and its FLAC, or one head in two formats."""
    entries = {at: item.usable_entry for at, item in enumerate(items) if item.usable_entry}
    checksums = [entries[at].checksums().get(MAIN) if at in entries else None for at in range(len(items))]

    def exact(at: int) -> str:
        file = entries[at].file(MAIN)
        return content_digest(file) if ArrayFile(file).load().nbytes >= least_bytes else ""

    return _confirmed(checksums, exact)


def _size(found: Located) -> int:
    return found.files[0].path.stat().st_size if found.files else len(found.text.encode())


def _confirmed(quick: Sequence[Hashable], exact: Callable[[int], str]) -> list[str]:
    """A 32-bit checksum collides in a large cohort, so those that repeat are settled by a full hash.

    The rest get "".
    """
    counts = Counter(quick)
    return [exact(at) if value is not None and counts[value] > 1 else "" for at, value in enumerate(quick)]


def _unpacked_checksum(path: Path) -> int | None:
    if not path.name.lower().endswith(_PACKED):
        return checksum(path) if path.suffix.lower() == ".nii" else None
    with path.open("rb") as stream:  # gzip ends with the checksum of what it holds
        stream.seek(max(0, path.stat().st_size - 8))
        return int.from_bytes(stream.read(4), "little")


def _unpacked_digest(found: Located) -> str:
    path = found.files[0].path
    try:
        with gzip.open(path) if path.name.lower().endswith(_PACKED) else path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except (OSError, EOFError, zlib.error):
        return found.content  # reading it will name the damage
