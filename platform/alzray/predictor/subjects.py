"""Whether a model has seen a subject before. It holds only keyed hashes of their ids."""

from __future__ import annotations

import functools
import hmac
import os
import secrets
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.home import close_to_others, home, private_home
from alzray.cohort.cohort import Cohort
from alzray.cohort.people import oasis_releases, person_key, without_visit

_KEY_FILE = "subject.key"
_LEAST_DISTINCT_SHARE = 0.97
_COINCIDENT_SHARE = 0.15  # with that share of distinct rows, about 6% of new ones equal an old one
_OASIS_IDS = ("OAS1_{:04d}", "OAS2_{:04d}", "OAS3{:04d}")
_OASIS_NUMBERS = range(1, 1500)


def describe_subjects(subjects: Iterable[str], cohorts: Sequence[str] = ()) -> dict[str, Any]:
    """What a model stores of its training subjects' ids, if they have any. `cohorts` names those that were joined."""
    ids = {_without_cohort(subject, cohorts) for subject in subjects}
    if not ids:
        return {"subjects": [], "key_check": []}
    stems = {without_visit(id_) for id_ in ids}
    # If ids share a stem, then their endings tell people apart, and are not visits.
    if len(stems) == len(ids):
        ids |= stems
    _create_subject_key()
    key = _subject_key()
    assert key
    return {"subjects": sorted({_hash(id_, key) for id_ in ids}), "key_check": [_hash("", key)], "cohorts": cohorts}


def describe_rows(cohort: Cohort, visits: np.ndarray, columns: Sequence[str]) -> dict[str, Any]:
    """For a cohort without ids: keyed hashes of its training rows, unless different people often have equal ones."""
    rows = _rows_as_text(cohort, columns)[visits]
    if len(set(rows)) < _LEAST_DISTINCT_SHARE * len(rows):
        return {}
    _create_subject_key()
    key = _subject_key()
    assert key
    return {"rows": sorted({_keyed(row, key) for row in rows}), "rows_key_check": _hash("", key)}


def knows_its_rows(training: Mapping[str, Any]) -> bool:
    key = _subject_key()
    return key is not None and training.get("rows_key_check") == _hash("", key)


def repeated_rows(cohort: Cohort, columns: Sequence[str], training: Mapping[str, Any]) -> np.ndarray:
    """The visits that equal a training row, if they are too many for a coincidence."""
    key = _subject_key()
    if key is None or "rows" not in training:
        return np.zeros(0, dtype=int)
    known = set(training["rows"])
    repeated = np.flatnonzero([_keyed(row, key) in known for row in _rows_as_text(cohort, columns)])
    return repeated if len(repeated) > 2 + _COINCIDENT_SHARE * len(cohort) else repeated[:0]


def _rows_as_text(cohort: Cohort, columns: Sequence[str]) -> np.ndarray:
    cells = [cohort.table.categories(column) for column in [*cohort.target.cohort_columns(), *columns]]
    return np.array(["\n".join(row) for row in zip(*cells, strict=True)], dtype=object)


def trained_on(subjects: Sequence[str], training: Mapping[str, Any]) -> list[str]:
    """Answers "yes", "no" or "unknown" for each subject.

    It is unknown if the subject has no id, if the model was trained under another key, if the id is a training id with
    an unusual ending, or if the model learnt from another release of OASIS.
    """
    key = _subject_key()
    if key is None or [_hash("", key)] != training["key_check"]:
        return ["unknown"] * len(subjects)
    known = set(training["subjects"])

    def is_known(id_: str) -> bool:
        return _hash(id_, key) in known

    @functools.cache
    def trained_releases() -> set[str]:
        # The model holds only hashes, so every possible id of OASIS is tried.
        possible_ids = (form.format(number) for form in _OASIS_IDS for number in _OASIS_NUMBERS)
        return oasis_releases(filter(is_known, possible_ids))

    def answer(id_: str) -> str:
        if not id_:
            return "unknown"
        if is_known(id_) or is_known(without_visit(id_)):
            return "yes"
        pieces = person_key(id_).split()
        beginnings = (" ".join(pieces[:count]) for count in range(1, len(pieces)))
        if any(is_known(beginning) for beginning in beginnings):
            return "unknown"  # the rest of the id could name a visit, or another person at the same site
        releases = oasis_releases([id_])
        if releases and not trained_releases().issubset(releases):
            return "unknown"
        return "no"

    return [answer(_without_cohort(subject, training.get("cohorts"))) for subject in subjects]


def _without_cohort(subject: str, cohorts: Sequence[str] | None) -> str:
    """An id may have a slash of its own, as a hospital's 1001/1990."""
    if cohorts is None:  # an earlier model hashed only what follows the last slash
        return subject.rpartition("/")[2]
    cohort, slash, own_id = subject.partition("/")
    return own_id if slash and cohort in cohorts else subject


def _subject_key() -> bytes | None:
    """The secret behind the hashes. It never enters a model, so that ids cannot be guessed from one."""
    file = home() / _KEY_FILE
    return file.read_bytes() if file.is_file() else None


def _create_subject_key() -> None:
    """Does nothing if there is a key already."""
    file = home() / _KEY_FILE
    if file.is_file():
        return
    with tempfile.NamedTemporaryFile(dir=private_home(), buffering=0) as draft, suppress(FileExistsError):
        draft.write(secrets.token_hex(32).encode())
        close_to_others(Path(draft.name))  # which opens it to a group that shares the home
        os.link(draft.name, file)  # unlike a rename, this cannot replace a key that another run has just made


def _hash(id_: str, key: bytes) -> str:
    return _keyed(person_key(id_), key)


def _keyed(text: str, key: bytes) -> str:
    return hmac.new(key, text.encode(), "sha256").hexdigest()[:20]
