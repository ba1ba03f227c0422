"""Leakage that the data itself brings, which no split can undo."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from alzray.basics.errors import some
from alzray.cohort.cohort import Cohort
from alzray.tables.table import normal_name

# Scores that enter a dementia diagnosis. They are allowed as inputs, and marked in the report.
_DIAGNOSTIC_SCORE = re.compile(r"mmse|moca|cdr|adas|faq|ldeltotal|limmtotal|logical.?memory")


def files_shared_by_subjects(contents: Sequence[str], cohort: Cohort, column: str) -> list[str]:
    """`contents` has a fingerprint of each visit's file, or "" where there is none."""
    owners: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for content, subject, name in zip(contents, cohort.subjects, cohort.table.text(column), strict=True):
        if content:
            owners[content].setdefault(subject, f"{name:.200} ({subject})")
    pairs = [" and ".join(list(found.values())[:2]) for found in owners.values() if len(found) > 1]
    if not pairs:
        return []
    return [f"the same file content stands under two subjects: {some(pairs, 3)}. Correct or drop those rows."]


def is_diagnostic_score(column: str) -> bool:
    return bool(_DIAGNOSTIC_SCORE.search(normal_name(column)))
