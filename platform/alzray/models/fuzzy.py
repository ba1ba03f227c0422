"""Fuzzy c-means with two clusters, named from the training labels."""

from __future__ import annotations

import numpy as np
import skfuzzy


def fit_centres(values: np.ndarray, severity: np.ndarray, fuzziness: float) -> np.ndarray:
    """(2, features) for (samples, features). The second centre is the one whose members are more severe."""
    # Starting from the two ends of the main axis needs no random draw.
    centred = values - values.mean(axis=0)
    start = 0.5 + 0.4 * np.tanh(centred @ np.linalg.svd(centred, full_matrices=False)[2][0])
    centres, shares, *_ = skfuzzy.cmeans(
        values.T, 2, fuzziness, error=1e-6, maxiter=300, init=np.array([start, 1 - start])
    )
    return np.ascontiguousarray(centres[np.argsort(shares @ severity / shares.sum(axis=1))])


def memberships(values: np.ndarray, centres: np.ndarray, fuzziness: float) -> np.ndarray:
    """(samples, 2), each row adding up to 1."""
    start = np.full((2, len(values)), 0.5)
    return np.asarray(skfuzzy.cmeans_predict(values.T, centres, fuzziness, error=1e-6, maxiter=2, init=start)[0].T)
