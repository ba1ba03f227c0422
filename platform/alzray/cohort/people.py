"""One person under two ids. No split can keep such a person's visits on one side."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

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
_RELEASE = re.compile(r"(?:^|[^a-z])oas(?:is)?[_-]?([1-4])_?\d{4}")
_MOST_VISITS = 12  # in the median person; larger groups are sites
_MOST_PIECES = 10
OR_DECLARE = "If they are different people, set `distinct_people: true`."


def person_key(subject: str) -> str:
    """Registered models hold hashes of this, so it must not change."""
    name = re.sub(r"(^|/)sub-", r"\1", _SURE_SUFFIX.sub("", normal_name(subject)))
    pieces = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(\d+)\.0$", r"\1", name))
    return " ".join(piece.lstrip("0") or "0" for piece in pieces) or name


def without_visit(subject: str) -> str:
    """The id without an ending such as `_m06` or `-visit2`."""
    return _VISIT_SUFFIX.sub("", normal_name(subject)) or subject


def oasis_releases(subjects: Iterable[str]) -> set[str]:
    """OASIS gave the same people new ids in each release, and publishes no key between them."""
    return {f"OASIS-{found[1]}" for subject in subjects if (found := _RELEASE.search(subject.lower()))}


def ids_spelled_twice(subjects: np.ndarray, external: np.ndarray, table_name: str, joined: bool) -> list[str]:
    """Finds ids that differ only in case, punctuation, leading zeros or a scan's number, and ids in both cohorts."""
    spellings: defaultdict[str, set[str]] = defaultdict(set)
    sides: defaultdict[str, dict[bool, str]] = defaultdict(dict)
    for subject, is_external in zip(subjects, external, strict=True):
        spellings[person_key(subject)].add(subject)
        sides[person_key(subject.partition("/")[2] if joined else subject)][bool(is_external)] = subject
    problems = []
    if doubled := [" and ".join(f"'{id_}'" for id_ in sorted(ids)) for ids in spellings.values() if len(ids) > 1]:
        problems.append(
            f"{table_name}: these ids look like one person spelled two ways: {some(doubled, 3)}. "
            "Give each person one id, or their visits could land on both sides of a split."
        )
    if shared := sorted(found[True] for found in sides.values() if len(found) > 1):
        problems.append(f"evaluation.test.cohort: {some(shared)} also in the training cohort. Remove them from one.")
    return problems


def people_under_two_ids(subjects: np.ndarray, likeness: Likeness, has_ids: bool, joined: bool) -> list[str]:
    """The first sign that some subjects are one person, from their ids together with their rows."""
    name = likeness.table.name
    if len(releases := sorted(oasis_releases(subjects))) > 1:
        return [
            f"{name}: {' and '.join(releases)} share people under different ids, so they can be neither joined nor "
            "tested on each other. If you have removed the people in both, set `distinct_people: true`."
        ]
    rows = np.unique(subjects, return_index=True)[1]  # one for each subject
    for keys, proofs, finding in _suspicions(subjects[rows], likeness.table.take(rows), has_ids, joined):
        groups = _groups(keys)
        if not groups or (np.median(list(map(len, groups))) > _MOST_VISITS and Verdict.UNKNOWN not in proofs):
            continue
        pairs = rows[np.array([pair for group in groups for pair in itertools.pairwise(group)])]
        if likeness.verdict(pairs) in proofs:
            shown = subjects if has_ids else likeness.table.places
            examples = some((f"'{shown[first]}' and '{shown[second]}'" for first, second in pairs), 3)
            return [f"{name}: {examples} look like one person each. {finding} {OR_DECLARE}"]
    return []


def _suspicions(
    subjects: np.ndarray, table: Table, has_ids: bool, joined: bool
) -> Iterator[tuple[Sequence[str], set[Verdict], str]]:
    """Ways to group the subjects, each with the verdicts that confirm it and what it would mean."""
    unless_disproved = {Verdict.SAME, Verdict.SAME_BY_CATEGORIES, Verdict.UNKNOWN}
    if_alike = {Verdict.SAME, Verdict.SAME_BY_CATEGORIES}
    ids = [normal_name(subject.partition("/")[2] if joined else subject) for subject in subjects]
    one_id = "Give each person one id, or their visits could land on both sides of a split."

    if has_ids:
        keys = [person_key(id_) for id_ in ids]
        if joined:
            finding = "The joined cohorts have the same ids. Put such visits in one table."
            yield keys, {*unless_disproved, Verdict.PARTLY_SAME}, finding
        stems = [person_key(without_visit(id_)) for id_ in ids]
        yield stems, unless_disproved, f"The ids differ only in a visit's suffix. {one_id}"
        pieces = [key.split() for key in keys]
        for shortened in _without_endings(pieces):
            yield shortened, if_alike, f"The ids differ only in their ending, and their rows are alike. {one_id}"
        for shortened in _without_endings([own[::-1] for own in pieces]):
            yield shortened, {Verdict.SAME}, f"The ids differ only in their start, and their rows are alike. {one_id}"
        if np.mean([key[-1] in "789" for key in keys]) < 0.05:  # unlike serial numbers, visits are seldom that many
            finding = f"The ids differ only in their last digit, and their rows are alike. {one_id}"
            yield [id_[:-1] for id_ in ids], {Verdict.SAME}, finding
    for column in table.header:
        name = normal_name(column)
        if _PERSON_COLUMN.fullmatch(name) and not PLACE_COLUMN.fullmatch(name) and not table.lacking([column]):
            finding = f"They have the same '{column}', and their rows are alike. Set `subject: {column}`."
            yield list(table.text(column)), if_alike, finding


def _without_endings(pieces: list[list[str]]) -> Iterator[list[str]]:
    """Each way to cut ids short: by their last pieces, or to their first, which leaves an id without a suffix whole."""
    longest = min(max(map(len, pieces)), _MOST_PIECES)
    for count in range(longest - 1, 0, -1):
        yield [" ".join(own[:count]) for own in pieces]
    if len(set(map(len, pieces))) > 1:
        for count in (1, 2):
            yield [" ".join(own[:-count] or own) for own in pieces]


def _groups(keys: Sequence[str]) -> list[list[int]]:
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        if key:
            groups[key].append(position)
    return [group for group in groups.values() if len(group) > 1]
