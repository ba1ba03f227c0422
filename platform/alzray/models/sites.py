"""Each site's mean and spread, apart from what its mix of patients explains."""

from __future__ import annotations

import numpy as np

SITE_PRIOR_SAMPLES = 5  # a site with so few gets half of its own offset
_MOST_LEVELS_OF_A_COUNT = 10
_LEAST_SPREAD = 0.1  # of a column that differs only between sites, just rounding is left
_COLUMNS_AT_ONCE = 2048


def site_terms(
    matrix: np.ndarray, is_measured: np.ndarray, at_sites: np.ndarray, contrasts: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The shift and the spread to remove, each as (sites, columns).

    `matrix` is standardised, and only its measured cells count. `at_sites` marks each row's site, as (rows, sites).
    `contrasts` describes each row's label. A category or a count is left as it is: after a shift, each site would have
    values of its own, by which a tree would know it.
    """
    sites = at_sites.T.astype(np.float32)
    blocks = [slice(start, start + _COLUMNS_AT_ONCE) for start in range(0, matrix.shape[1], _COLUMNS_AT_ONCE)]
    terms = [_terms_of_columns(matrix[:, block], is_measured[:, block], sites, contrasts) for block in blocks]
    shift, spread = np.concatenate(terms, axis=-1)
    return shift, spread


def _terms_of_columns(
    matrix: np.ndarray, is_measured: np.ndarray, sites: np.ndarray, contrasts: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    is_measured = is_measured & _has_many_levels(matrix)
    counts = sites @ is_measured

    def site_means(values: np.ndarray) -> np.ndarray:
        return np.asarray(sites @ (values * is_measured) / np.maximum(counts, 1))

    rest = matrix
    if contrasts is not None:
        within_sites = (matrix - sites.T @ site_means(matrix)) * is_measured
        rest = matrix - _explained(within_sites, is_measured.mean(axis=0), sites, contrasts)
    means = site_means(rest)
    variances = site_means(np.square(rest - sites.T @ means))
    pooled = (counts * variances).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    # Small sites are shrunk towards the whole cohort, but less so where sites lie far apart.
    between = (counts * np.square(means)).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    prior_samples = np.minimum(SITE_PRIOR_SAMPLES, pooled / np.maximum(between, 1e-12))
    shift = means * counts / np.maximum(counts + prior_samples, 1)
    trust = counts / (counts + SITE_PRIOR_SAMPLES)
    spread = np.sqrt(trust * variances / np.maximum(pooled, 1e-12) + 1 - trust)
    # Without the sites' offsets a column is narrower, and a penalty would hold it back more than the others.
    squares = np.square(matrix - sites.T @ shift) * is_measured
    left = np.sqrt(squares.sum(axis=0) / np.maximum(is_measured.sum(axis=0), 1))
    spread *= np.where(is_measured.any(axis=0), np.maximum(left, _LEAST_SPREAD), 1)
    return shift.astype(np.float32), spread.astype(np.float32)


def _has_many_levels(matrix: np.ndarray) -> np.ndarray:
    steps = np.count_nonzero(np.diff(np.sort(matrix, axis=0), axis=0), axis=0)
    return np.asarray(steps >= _MOST_LEVELS_OF_A_COUNT)


def _explained(
    within_sites: np.ndarray, measured_share: np.ndarray, sites: np.ndarray, contrasts: np.ndarray
) -> np.ndarray:
    """What the labels add to each cell. It is learnt within sites, so it is 0 if no site has two kinds of label."""
    labels = (contrasts - contrasts.mean(axis=0)) / np.maximum(contrasts.std(axis=0), 1e-12)
    own_site = sites.T @ (sites @ labels / sites.sum(axis=1, keepdims=True))
    centred = (labels - own_site) * sites.any(axis=0)[:, None]
    products = centred.T @ centred + SITE_PRIOR_SAMPLES * np.eye(labels.shape[1])
    slopes = np.linalg.solve(products, centred.T).astype(np.float32) @ within_sites
    return np.asarray(labels.astype(np.float32) @ (slopes / np.maximum(measured_share, 1e-12).astype(np.float32)))
