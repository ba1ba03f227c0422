"""Whether a model has seen a subject before. It holds only keyed hashes of their ids."""

from __future__ import annotations

import functools
import hmac
import os
import secrets
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from alzray.basics.home import home, private_home
from alzray.cohort.people import oasis_releases, person_key, without_visit

_OASIS_IDS = ("OAS1_{:04d}", "OAS2_{:04d}", "OAS3{:04d}")


def describe_subjects(subjects: Iterable[str]) -> dict[str, Any]:
    """What a model stores of its training subjects' ids, if they have any."""
    ids = {subject.rpartition("/")[2] for subject in subjects}
    if not ids:
        return {"subjects": [], "key_check": []}
    stems = set(map(without_visit, ids))
    key = _subject_key(create=True)
    assert key
    return {
        # If ids share a stem, then their endings tell people apart, and are not visits.
        "subjects": sorted({_hash(id_, key) for id_ in (ids | stems if len(stems) == len(ids) else ids)}),
        "key_check": [_hash("", key)],
    }


def trained_on(subjects: Sequence[str], training: Mapping[str, Any]) -> list[str]:
    """yes, no, or unknown: without an id or the key of the machine that trained it, for a training id with an
    unusual ending, and across OASIS's releases.
    """
    key = _subject_key()
    if key is None or [_hash("", key)] != training["key_check"]:
        return ["unknown"] * len(subjects)
    known = set(training["subjects"])

    def is_known(id_: str) -> bool:
        return _hash(id_, key) in known

    @functools.cache
    def trained_releases() -> set[str]:
        return oasis_releases(
            filter(is_known, (form.format(number) for form in _OASIS_IDS for number in range(1, 1500)))
        )

    def answer(id_: str) -> str:
        if not id_:
            return "unknown"
        if is_known(id_) or is_known(without_visit(id_)):
            return "yes"
        pieces = person_key(id_).split()
        if any(is_known(" ".join(pieces[:count])) for count in range(1, len(pieces))):  # a visit, or a site's person
            return "unknown"
        releases = oasis_releases([id_])
        return "unknown" if releases and trained_releases() - releases else "no"

    return [answer(subject.rpartition("/")[2]) for subject in subjects]


def _subject_key(create: bool = False) -> bytes | None:
    """The secret behind the hashes. It never enters a model, so that ids cannot be guessed from one."""
    file = home() / "subject.key"
    if create and not file.is_file():
        with tempfile.NamedTemporaryFile(dir=private_home(), buffering=0) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32).encode())
            os.link(draft.name, file)  # unlike a rename, this cannot replace a key that another run has just made
    return file.read_bytes() if file.is_file() else None


def _hash(id_: str, key: bytes) -> str:
    return hmac.new(key, person_key(id_).encode(), "sha256").hexdigest()[:20]
