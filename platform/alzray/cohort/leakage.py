"""Leakage that the data itself brings, which no split can undo."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from alzray.cohort.table import Table, normal_name
from alzray.errors import some

# Scores that enter a dementia diagnosis. They are allowed as inputs, and marked in the report.
_DIAGNOSTIC_SCORE = re.compile(r"mmse|moca|cdr|adas|faq|ldeltotal|limmtotal|logical.?memory")
_VISIT_SUFFIX = re.compile(r"(?<=\d)[_-](mr\d+|mr_d\d+|ses-\w+)$")
_CHANCE_OF_FALSE_ALARM = 1e-6


def ids_spelled_twice(subjects: np.ndarray, external: np.ndarray, table_name: str, joined: bool) -> list[str]:
    """Finds ids that differ only in case, punctuation, leading zeros or a visit's suffix, and ids in both cohorts."""
    spellings: defaultdict[str, set[str]]
    spellings, sides = defaultdict(set), defaultdict[str, dict[bool, str]](dict)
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


def person_key(subject: str) -> str:
    name = re.sub(r"(^|/)sub-", r"\1", _VISIT_SUFFIX.sub("", normal_name(subject)))
    pieces = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^(\d+)\.0$", r"\1", name))
    return " ".join(piece.lstrip("0") or "0" for piece in pieces) or name


def files_shared_by_subjects(contents: Sequence[str], subjects: np.ndarray, table: Table, column: str) -> list[str]:
    """`contents` has a fingerprint of each visit's file, or "" where there is none."""
    owners: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for content, subject, name in zip(contents, subjects, table.text(column), strict=True):
        if content:
            owners[content].setdefault(subject, f"{name} ({subject})")
    pairs = [" and ".join(list(found.values())[:2]) for found in owners.values() if len(found) > 1]
    if not pairs:
        return []
    return [f"the same file content stands under two subjects: {some(pairs, 3)}. Correct or drop those rows."]


def recodes_label(values: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> bool:
    """Whether each of a column's few values belongs to one class, beyond what chance would bring."""
    if not 2 <= (levels := len(pd.unique(values))) <= 10:
        return False
    visits = pd.DataFrame({"value": values, "label": labels, "subject": subjects}).drop_duplicates()
    if visits.groupby("value")["label"].nunique().max() > 1:
        return False
    agreement = visits["label"].value_counts(normalize=True).max()
    return bool(agreement ** (visits["subject"].nunique() - levels) < _CHANCE_OF_FALSE_ALARM)


def is_diagnostic_score(column: str) -> bool:
    return bool(_DIAGNOSTIC_SCORE.search(normal_name(column)))
