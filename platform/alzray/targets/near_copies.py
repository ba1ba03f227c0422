"""Input columns that give a number away."""

from __future__ import annotations

import numpy as np
import pandas as pd

_NEAR_COPY = 0.99  # the best real markers correlate about 0.9
_FEWEST_SUBJECTS = 10  # with fewer, such a correlation comes by chance among many columns
_SUBJECTS_PER_LEVEL = 5


def giveaway_correlation(cells: np.ndarray, numbers: np.ndarray, subjects: np.ndarray) -> float | None:
    """How closely a column follows `numbers`, by value or by rank, if that all but gives them."""
    people = len(np.unique(subjects))
    if people < _FEWEST_SUBJECTS or np.ptp(numbers) == 0:
        return None
    if cells.dtype == object:
        if len(set(cells)) * _SUBJECTS_PER_LEVEL > people:
            return None
        cells = pd.Series(numbers).groupby(cells).transform("mean").to_numpy()
    if np.ptp(cells) == 0:
        return None
    pair = pd.DataFrame({"cells": cells, "numbers": numbers})
    closest = max(abs(float(pair.corr(method).iloc[0, 1])) for method in ("pearson", "spearman"))
    return closest if closest >= _NEAR_COPY else None
