"""What a stored model may know of a table: only what several subjects share."""

from __future__ import annotations

import numpy as np
import pandas as pd

FEWEST_SUBJECTS = 5
SMALLEST_ANONYMOUS_COHORT = 20  # under this, the rule would leave nothing to learn; the model is tagged instead


def shared_levels(cells: np.ndarray, subjects: np.ndarray) -> list[str]:
    """The categories that enough subjects have."""
    holdings = pd.DataFrame({"level": cells, "subject": subjects}).drop_duplicates()
    holders = holdings["level"].value_counts()
    levels = holders.index[holders >= _fewest(subjects)]
    return sorted(set(levels) - {""})


def medians(numbers: np.ndarray) -> np.ndarray:
    """The median of each column, ignoring its gaps. An empty column gives NaN."""
    ordered = np.sort(numbers.T, axis=1)  # NaN sorts last
    counts = np.isfinite(numbers).sum(axis=0)
    columns = np.arange(len(ordered))
    lower_middle = ordered[columns, np.maximum(counts - 1, 0) // 2]
    upper_middle = ordered[columns, counts // 2]
    return (lower_middle + upper_middle) / 2


def is_shared(numbers: np.ndarray, centres: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """For each column, whether enough subjects differ from its centre. If few do, its mean gives their values away."""
    subject_of, _ = pd.factorize(subjects)
    fewest = _fewest(subjects)
    differs = np.isfinite(numbers) & (numbers != centres)
    # Most columns differ in so many rows that their subjects need not be counted.
    most_rows_per_subject = np.bincount(subject_of).max()
    shared = differs.sum(axis=0) >= fewest * most_rows_per_subject
    for column in np.flatnonzero(~shared):
        differing_subjects = np.unique(subject_of[differs[:, column]])
        shared[column] = len(differing_subjects) >= fewest
    return shared


def fewest_speakers(subjects: int) -> int:
    """How many subjects must use a word before a model may store it. It falls gently, so that inner folds are alike."""
    return max(2, min(FEWEST_SUBJECTS, subjects * FEWEST_SUBJECTS // SMALLEST_ANONYMOUS_COHORT))


def _fewest(subjects: np.ndarray) -> int:
    """How many subjects must share a value before a model may store it."""
    return FEWEST_SUBJECTS if len(pd.unique(subjects)) >= SMALLEST_ANONYMOUS_COHORT else 1
