"""Leakage that the data itself brings, which no split can undo."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from alzray.basics.errors import some
from alzray.tables.table import Table, normal_name
from alzray.targets.weights import visit_weights

# Scores that enter a dementia diagnosis. They are allowed as inputs, and marked in the report.
_DIAGNOSTIC_SCORE = re.compile(r"mmse|moca|cdr|adas|faq|ldeltotal|limmtotal|logical.?memory")
_CHANCE_OF_FALSE_ALARM = 1e-6
# The best real markers reach about 0.98 alone. A few levels, as in a diagnosis made earlier, tie, and so reach less.
_NEAR_COPY_AUC, _NEAR_COPY_AUC_OF_LEVELS = 0.99, 0.95
_MOST_LEVELS = 10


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
    if not 2 <= (levels := len(pd.unique(values))) <= _MOST_LEVELS:
        return False
    visits = pd.DataFrame({"value": values, "label": labels, "subject": subjects}).drop_duplicates()
    if visits.groupby("value")["label"].nunique().max() > 1:
        return False
    agreement = visits["label"].value_counts(normalize=True).max()
    return bool(agreement ** (visits["subject"].nunique() - levels) < _CHANCE_OF_FALSE_ALARM)


def giveaway_auc(values: np.ndarray, labels: np.ndarray, subjects: np.ndarray, columns: int) -> float | None:
    """The AUC with which one column alone tells a class from the rest, if that all but gives the label.

    It is one of `columns`, so in a small cohort it must also be too good for the luckiest of them.
    """
    from scipy.special import ndtr

    weights, level_of = visit_weights(subjects), pd.factorize(values)[0]
    has_levels = values.dtype == object or level_of.max() < _MOST_LEVELS
    classes = np.unique(labels)
    for label in classes[1:] if len(classes) <= 2 else classes:
        is_case = labels == label
        cases, others = weights[is_case].sum(), weights[~is_case].sum()
        aucs = [] if values.dtype == object else [0.5 + abs(_auc(values, is_case, weights) - 0.5)]
        if has_levels:  # a rare level would only be learnt by heart
            sizes = np.bincount(level_of, weights)
            shares = np.where(sizes >= 3, np.bincount(level_of, weights * is_case) / sizes, cases / (cases + others))
            aucs.append(_auc(shares[level_of], is_case, weights))
        spread = np.sqrt((cases + others + 1) / (12 * cases * others))  # of the AUC by chance
        if (
            max(aucs) >= (_NEAR_COPY_AUC_OF_LEVELS if has_levels else _NEAR_COPY_AUC)
            and 2 * ndtr((0.5 - max(aucs)) / spread) * columns < 0.001
        ):
            return max(aucs)
    return None


def _auc(scores: np.ndarray, is_case: np.ndarray, weights: np.ndarray) -> float:
    rank_of = np.unique(scores, return_inverse=True)[1]
    cases, others = (np.bincount(rank_of, weights * side) for side in (is_case, ~is_case))
    return float(cases @ (others.cumsum() - others / 2) / (cases.sum() * others.sum()))


def is_diagnostic_score(column: str) -> bool:
    return bool(_DIAGNOSTIC_SCORE.search(normal_name(column)))
