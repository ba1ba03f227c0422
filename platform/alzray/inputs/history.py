"""Change between visits. Each visit sees only itself and that person's earlier visits."""

from __future__ import annotations

import numpy as np
import pandas as pd

_LEAST_SPAN_YEARS = 0.25  # over less, a retest's noise would pass for a steep change


def change_per_year(values: np.ndarray, years: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """For (visits, columns) `values`, the least-squares slope up to each visit, or NaN if there is none yet.

    Another visit on the same date is not an earlier one.
    """
    slopes = np.full(values.shape, np.nan)
    dated = np.flatnonzero(np.isfinite(years) & (subjects != ""))
    for positions in pd.Series(dated).groupby(subjects[dated]).indices.values():
        own = dated[positions]
        for visit in own:
            seen = own[(years[own] < years[visit]) | (own == visit)]
            if len(seen) > 1:
                slopes[visit] = _slopes(years[seen] - years[visit], values[seen])
    return slopes


def _slopes(years: np.ndarray, values: np.ndarray) -> np.ndarray:
    is_filled = np.isfinite(values)
    times = np.broadcast_to(years[:, None], values.shape)
    span = times.max(axis=0, where=is_filled, initial=-np.inf) - times.min(axis=0, where=is_filled, initial=np.inf)
    mean_time = times.sum(axis=0, where=is_filled) / np.maximum(is_filled.sum(axis=0), 1)
    centred = np.where(is_filled, times - mean_time, 0)
    spread = np.where(span >= _LEAST_SPAN_YEARS, np.square(centred).sum(axis=0), np.nan)
    return (centred * np.nan_to_num(values)).sum(axis=0) / spread
