"""Each subject counts once, however many visits they have."""

from __future__ import annotations

import numpy as np
import pandas as pd

_LEAST_CAP = 5
_CAP_OVER_MEDIAN = 3


def visit_weights(subjects: np.ndarray) -> np.ndarray:
    """Each visit's share of its subject."""
    subject_of = pd.factorize(subjects)[0]
    return 1 / np.bincount(subject_of)[subject_of]


def balanced_weights(strata: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Like `visit_weights`, and each stratum gets the same total."""
    weights = visit_weights(subjects)
    return weights / np.bincount(strata, weights)[strata]


def thinned(positions: np.ndarray, subjects: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """`positions`, with a subject who has far more visits than is usual cut down to an even spread of them.

    Weights alone do not hold such a subject back: scaling, neighbours and a tree's least leaf all count rows.
    """
    subject_of = pd.factorize(subjects[positions])[0]
    stratum_of = strata[positions]
    counts = np.bincount(subject_of)
    cap = max(_LEAST_CAP, _CAP_OVER_MEDIAN * np.median(counts))
    is_kept = counts[subject_of] <= cap
    for subject in np.flatnonzero(counts > cap):
        for stratum in np.unique(stratum_of[subject_of == subject]):
            own = np.flatnonzero((subject_of == subject) & (stratum_of == stratum))
            wanted = max(1, round(cap * len(own) / counts[subject]))
            evenly_spread = np.linspace(0, len(own) - 1, wanted).round().astype(int)
            is_kept[own[evenly_spread]] = True
    return positions[is_kept]
