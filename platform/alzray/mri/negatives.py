"""A T1 scan has no negative voxel. One that has was z-scored, or resliced with splines."""

from __future__ import annotations

import numpy as np

_BRIGHTEST_PERCENTILE = 99.5
_CLEARLY_NEGATIVE = 0.03  # of the brightest tissue
_LEAST_SHARE_IF_SHIFTED = 0.2  # of the voxels that are not 0; ringing makes far fewer clearly negative
_LEAST_SHARE_IF_RINGING = 0.01  # that are negative at all
_HIGHEST_RING = 0.05  # of the brightest tissue


def is_shifted(volume: np.ndarray) -> bool:
    values = _some_nonzero(volume)
    is_negative = values < -_CLEARLY_NEGATIVE * abs(np.percentile(values, _BRIGHTEST_PERCENTILE))
    return bool(is_negative.mean() > _LEAST_SHARE_IF_SHIFTED)


def shifted_to_zero(volume: np.ndarray) -> np.ndarray:
    """Cut off at 0, the darker grey matter would pass for fluid. Exact zeros are a background, and stay."""
    darkest = np.percentile(_some_nonzero(volume), 100 - _BRIGHTEST_PERCENTILE)
    return np.where(volume == 0, 0, np.maximum(volume - darkest, 0))


def without_ringing(brain: np.ndarray) -> np.ndarray:
    """A spline leaves faint waves around a stripped brain, which would pass for a wide layer of fluid."""
    import fill_voids

    values = _some_nonzero(brain)
    if (values < 0).mean() < _LEAST_SHARE_IF_RINGING or is_shifted(brain):
        return brain
    is_brain = fill_voids.fill(brain > _HIGHEST_RING * np.percentile(values, _BRIGHTEST_PERCENTILE))
    return np.where(is_brain, brain, 0)


def _some_nonzero(volume: np.ndarray) -> np.ndarray:
    thinned = volume[::3, ::3, ::3]
    return thinned[thinned != 0] if thinned.any() else volume.ravel()
