"""Fuzzy c-means with two clusters, named from the training labels."""

from __future__ import annotations

import numpy as np
import skfuzzy

_CLUSTERS = 2
_TOLERANCE = 1e-6


def fit_centres(values: np.ndarray, severity: np.ndarray, fuzziness: float) -> np.ndarray:
    """Finds the centres (2, features) of `values` (samples, features). The second has the more severe members."""
    # Starting from the two ends of the main axis needs no random draw.
    centred = values - values.mean(axis=0)
    main_axis = np.linalg.svd(centred, full_matrices=False).Vh[0]
    first_share = 0.5 + 0.4 * np.tanh(centred @ main_axis)
    start = np.array([first_share, 1 - first_share])
    centres, shares, *_ = skfuzzy.cmeans(values.T, _CLUSTERS, fuzziness, error=_TOLERANCE, maxiter=300, init=start)
    mean_severity = shares @ severity / shares.sum(axis=1)
    return np.ascontiguousarray(centres[np.argsort(mean_severity)])


def memberships(values: np.ndarray, centres: np.ndarray, fuzziness: float) -> np.ndarray:
    """Each sample's share in each cluster, as (samples, 2). Every row adds up to 1."""
    start = np.full((_CLUSTERS, len(values)), 1 / _CLUSTERS)
    shares, *_ = skfuzzy.cmeans_predict(values.T, centres, fuzziness, error=_TOLERANCE, maxiter=2, init=start)
    return np.asarray(shares.T)
