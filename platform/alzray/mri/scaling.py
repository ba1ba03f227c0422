"""Scaling one volume's intensities."""

from __future__ import annotations

from typing import Literal

import numpy as np

from alzray.basics.errors import BadFile

Scaling = Literal["zscore", "minmax", "max", "none"]


def scaled(volume: np.ndarray, inside: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Scales the voxels `inside` by their own values, and sets the others to 0."""
    values = volume[inside]
    if scaling == "zscore":
        values = (values - values.mean()) / max(values.std(), 1e-12)
    elif scaling == "minmax":
        values = (values - values.min()) / max(np.ptp(values), 1e-12)
    elif scaling == "max":
        if values.max() <= 0:
            raise BadFile("it has no positive voxel to divide by; choose another `scaling` than max")
        values = values / values.max()
    result = np.zeros_like(volume)
    result[inside] = values
    return result


def with_zero_background(volume: np.ndarray) -> np.ndarray:
    """Scaling a whole array moves its background too, which is then the one value in all its corners."""
    corners = volume[np.ix_([0, -1], [0, -1], [0, -1])]
    if np.ptp(corners):
        return volume
    return np.where(volume == corners.flat[0], 0, volume)
