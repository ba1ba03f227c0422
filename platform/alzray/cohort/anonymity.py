"""What a stored model may know of a table: only what several subjects share."""

from __future__ import annotations

import numpy as np
import pandas as pd

FEWEST_SUBJECTS = 5
SMALLEST_ANONYMOUS_COHORT = 20  # under this, the rule would leave nothing to learn; the model is tagged instead


def shared_levels(cells: np.ndarray, subjects: np.ndarray) -> list[str]:
    """The categories that enough subjects have."""
    holders = pd.DataFrame({"level": cells, "subject": subjects}).drop_duplicates()["level"].value_counts()
    return sorted(set(holders.index[holders >= _fewest(subjects)]) - {""})


def medians(numbers: np.ndarray) -> np.ndarray:
    """Of each column, without its gaps; NaN for an empty one."""
    ordered, counts = np.sort(numbers.T, axis=1), np.isfinite(numbers).sum(axis=0)  # NaN sorts last
    columns = np.arange(len(ordered))
    return (ordered[columns, np.maximum(counts - 1, 0) // 2] + ordered[columns, counts // 2]) / 2


def is_shared(numbers: np.ndarray, centres: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """For each column, whether enough subjects differ from its centre. If few do, its mean gives their values away."""
    subject_of, fewest = pd.factorize(subjects)[0], _fewest(subjects)
    differs = np.isfinite(numbers) & (numbers != centres)
    shared = differs.sum(axis=0) >= fewest * np.bincount(subject_of).max()
    for column in np.flatnonzero(~shared):
        shared[column] = len(np.unique(subject_of[differs[:, column]])) >= fewest
    return shared


def _fewest(subjects: np.ndarray) -> int:
    return FEWEST_SUBJECTS if len(pd.unique(subjects)) >= SMALLEST_ANONYMOUS_COHORT else 1
