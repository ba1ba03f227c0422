"""Finds one person under two ids. No split can keep such a person's visits on one side."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from alzray.basics.errors import some
from alzray.cohort.likeness import PLACE_COLUMN, Likeness, Verdict
from alzray.tables.table import Table, normal_name

_SURE_SUFFIX = re.compile(r"(?<=\d)[_-](mr\d+|mr_d\d+|ses-\w+)$")
_VISIT_WORDS = (
    r"(?:ses|sess|session|visit|vis|scan|run|month|year|wave|week|day|time|timepoint|tp|fu|follow[_ -]?up|mr)"
)
_VISIT_SUFFIX = re.compile(
    rf"[_ ./-]+(?:{_VISIT_WORDS}[_ -]?\d*[a-z]?|[mvtywd]\d+|bl|sc|base|baseline|screening|pre|post|retest)$"
    rf"|(?<=\d)(?:{_VISIT_WORDS}\d+|[mvt]\d+|bl)$"
)
_PERSON_COLUMN = re.compile(r"(.*[^a-z])?(id|rid|ptid|mrn)|(subj|participant|patient|person|nacc|oasis).*")
_SURE_PERSON_COLUMN = re.compile(r"(subj|subject|participant|patient|person)[ _]?(id|no|number)?|rid|ptid|mrn")
_RELEASE = re.compile(r"(?:^|[^a-z])oas(?:is)?[_-]?([1-4])_?\d{4}")
_MOST_VISITS = 12  # in the median person; larger groups are sites
_FEWEST_PEOPLE = 10
_MOST_PIECES = 10
_LEAST_SERIAL_SHARE = 0.05  # of ids that end in 7, 8 or 9. Serial numbers often do, and the numbers of visits seldom.
_GIVE_ONE_ID = "Give each person one id, or their visits could land on both sides of a split."
OR_DECLARE = "If they are different people, set `distinct_people: true`."

# The verdicts that confirm a suspicion, from the strictest demand to the loosest.
_IF_MEASURES_AGREE = {Verdict.SAME}
_IF_ALIKE = {Verdict.SAME, Verdict.SAME_BY_CATEGORIES}
_UNLESS_DISPROVED = {Verdict.SAME, Verdict.SAME_BY_CATEGORIES, Verdict.UNKNOWN}


class _Suspicion(NamedTuple):
    """A guess that the subjects with equal keys are one person."""

    keys: Sequence[str]  # one for each subject
    confirmed_by: set[Verdict]
    finding: str  # what to tell the user if it is confirmed
    may_be_sites: bool = True


def person_key(subject: str) -> str:
    """The id in a form that is the same for all its spellings: `sub-OAS1_0042_MR2` becomes `oas 1 42`.

    Registered models hold hashes of this, so it must not change.
    """
    name = _SURE_SUFFIX.sub("", normal_name(subject))
    name = re.sub(r"(^|/)sub-", r"\1", name)
    name = re.sub(r"^(\d+)\.0$", r"\1", name)  # a spreadsheet may have saved 42 as 42.0
    pieces = re.findall(r"\d+|[^\W\d_]+", name)  # runs of digits, and runs of letters
    if not pieces:
        return name
    return " ".join(piece.lstrip("0") or "0" for piece in pieces)


def without_visit(subject: str) -> str:
    """The id without an ending such as `_m06` or `-visit2`."""
    return _VISIT_SUFFIX.sub("", normal_name(subject)) or subject


def oasis_releases(subjects: Iterable[str]) -> set[str]:
    """The releases of OASIS that the ids come from.

    OASIS gave the same people new ids in each release, and publishes no key between them.
    """
    matches = (_RELEASE.search(subject.lower()) for subject in subjects)
    return {f"OASIS-{match[1]}" for match in matches if match}


def ids_spelled_twice(subjects: np.ndarray, external: np.ndarray, table_name: str, joined: bool) -> list[str]:
    """Finds ids that differ only in case, punctuation, leading zeros or a scan's number, and ids in both cohorts."""
    spellings: defaultdict[str, set[str]] = defaultdict(set)
    training_keys = set()
    external_ids = {}
    for subject, is_external in zip(subjects, external, strict=True):
        spellings[person_key(subject)].add(subject)
        key = person_key(_own_id(subject, joined))
        if is_external:
            external_ids[key] = subject
        else:
            training_keys.add(key)

    problems = []
    doubled = [_quoted(sorted(ids)) for ids in spellings.values() if len(ids) > 1]
    if doubled:
        problems.append(
            f"{table_name}: these ids look like one person spelled two ways: {some(doubled, 3)}. {_GIVE_ONE_ID}"
        )
    shared = sorted(subject for key, subject in external_ids.items() if key in training_keys)
    if shared:
        problems.append(f"evaluation.test.cohort: {some(shared)} also in the training cohort. Remove them from one.")
    return problems


def people_under_two_ids(subjects: np.ndarray, likeness: Likeness, has_ids: bool, joined: bool) -> list[str]:
    """Looks at ids and rows together for a sign that some subjects are one person. Reports only the first sign."""
    name = likeness.table.name
    releases = sorted(oasis_releases(subjects))
    if len(releases) > 1:
        return [
            f"{name}: {' and '.join(releases)} share people under different ids, so they can be neither joined nor "
            "tested on each other. If you have removed the people in both, set `distinct_people: true`."
        ]
    _, first_rows = np.unique(subjects, return_index=True)
    for suspicion in _suspicions(subjects[first_rows], likeness.table.take(first_rows), has_ids, joined):
        positions = _suspected_pairs(suspicion)
        if not positions:
            continue
        pairs = first_rows[np.array(positions)]
        if likeness.verdict(pairs) in suspicion.confirmed_by:
            shown = subjects if has_ids else likeness.table.places
            examples = some((_quoted([shown[first], shown[second]]) for first, second in pairs), 3)
            return [f"{name}: {examples} look like one person each. {suspicion.finding} {OR_DECLARE}"]
    return []


def _suspected_pairs(suspicion: _Suspicion) -> list[tuple[int, int]]:
    """Pairs of positions with equal keys. There are none if the keys look like sites rather than people."""
    groups = _groups(suspicion.keys)
    if not groups:
        return []
    needs_evidence = Verdict.UNKNOWN not in suspicion.confirmed_by
    may_be_sites = suspicion.may_be_sites or len(groups) < _FEWEST_PEOPLE  # a column `patient` may say yes or no
    if needs_evidence and may_be_sites and np.median([len(group) for group in groups]) > _MOST_VISITS:
        return []
    return [pair for group in groups for pair in itertools.pairwise(group)]


def _suspicions(subjects: np.ndarray, table: Table, has_ids: bool, joined: bool) -> Iterator[_Suspicion]:
    """`table` has one row for each of `subjects`."""
    if has_ids:
        ids = [normal_name(_own_id(subject, joined)) for subject in subjects]
        yield from _suspicions_from_ids(ids, joined)
    for column in table.header:
        name = normal_name(column)
        if _PERSON_COLUMN.fullmatch(name) and not PLACE_COLUMN.fullmatch(name) and table.has_once(column):
            finding = f"They have the same '{column}', and their rows are alike. Set `subject: {column}`."
            yield _Suspicion(list(table.text(column)), _IF_ALIKE, finding, not _SURE_PERSON_COLUMN.fullmatch(name))


def _suspicions_from_ids(ids: list[str], joined: bool) -> Iterator[_Suspicion]:
    keys = [person_key(id_) for id_ in ids]
    if joined:
        finding = "The joined cohorts have the same ids. Put such visits in one table."
        yield _Suspicion(keys, _UNLESS_DISPROVED | {Verdict.PARTLY_SAME}, finding)

    stems = [person_key(without_visit(id_)) for id_ in ids]
    yield _Suspicion(stems, _UNLESS_DISPROVED, f"The ids differ only in a visit's suffix. {_GIVE_ONE_ID}")

    split_ids = [key.split() for key in keys]
    for shortened in _without_endings(split_ids):
        yield _Suspicion(shortened, _IF_ALIKE, _differ_only_in("ending"))
    reversed_ids = [pieces[::-1] for pieces in split_ids]
    for shortened in _without_endings(reversed_ids):
        yield _Suspicion(shortened, _IF_MEASURES_AGREE, _differ_only_in("start"))

    if np.mean([key[-1] in "789" for key in keys]) < _LEAST_SERIAL_SHARE:
        shortened = [id_[:-1] for id_ in ids]
        yield _Suspicion(shortened, _IF_MEASURES_AGREE, _differ_only_in("last digit"))


def _differ_only_in(part: str) -> str:
    return f"The ids differ only in their {part}, and their rows are alike. {_GIVE_ONE_ID}"


def _without_endings(split_ids: list[list[str]]) -> Iterator[list[str]]:
    """Yields all the ids once for each way to cut them short."""
    lengths = {len(pieces) for pieces in split_ids}
    longest = min(max(lengths), _MOST_PIECES)
    # Keeping the first pieces leaves an id that has no suffix whole.
    for kept in range(longest - 1, 0, -1):
        yield [" ".join(pieces[:kept]) for pieces in split_ids]
    # If the ids differ in length, dropping their last pieces is another cut.
    if len(lengths) > 1:
        for dropped in (1, 2):
            yield [" ".join(pieces[:-dropped] if len(pieces) > dropped else pieces) for pieces in split_ids]


def _groups(keys: Sequence[str]) -> list[list[int]]:
    """The positions of each key that occurs more than once. Empty keys are ignored."""
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        if key:
            groups[key].append(position)
    return [group for group in groups.values() if len(group) > 1]


def _own_id(subject: str, joined: bool) -> str:
    """The id without the `<cohort>/` that joined cohorts put before it."""
    return subject.partition("/")[2] if joined else subject


def _quoted(ids: Iterable[str]) -> str:
    return " and ".join(f"'{id_}'" for id_ in ids)
