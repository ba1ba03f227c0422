"""The N4 estimate of a bias field (Tustison et al. 2010), with the settings that ITK has by default.

ITK fits its splines to scattered points, one point at a time. On a grid, the same fit is a few matrix products, which
is many times quicker. The tests hold the result to ITK's.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import BSpline

_BINS = 200
_PADDED_BINS = 512  # so that a convolution does not wrap around
_BIAS_FWHM = 0.15  # of the blur that the field is taken to add to the histogram of log intensities
_WIENER_NOISE = 0.01
_DEGREE = 3


def log_bias_field(volume: np.ndarray, inside: np.ndarray, iterations: Sequence[int]) -> np.ndarray:
    """`volume` is positive `inside`. `iterations` has a count for each level, and each level's spline is finer."""
    log_values = np.log(volume[inside], dtype=np.float64)
    field = np.zeros(volume.shape)
    for level, count in enumerate(iterations):
        spline = _Spline(inside, spans=2**level)
        for _ in range(count):
            corrected = log_values - field[inside]
            field += spline.through(corrected - _sharpened(corrected))
    return field


def _sharpened(values: np.ndarray) -> np.ndarray:
    """What each value is expected to be without the field, once its blur is taken out of their histogram."""
    width = np.ptp(values) / (_BINS - 1)
    if width == 0:
        return values
    centres = values.min() + width * (np.arange(_PADDED_BINS) - (_PADDED_BINS - _BINS) // 2)
    below, share_above = np.divmod((values - centres[0]) / width, 1)
    histogram = np.bincount(below.astype(int), 1 - share_above, _PADDED_BINS)
    histogram += np.bincount(below.astype(int) + 1, share_above, _PADDED_BINS)

    sigma_bins = _BIAS_FWHM / np.sqrt(8 * np.log(2)) / width
    distances = np.fft.fftfreq(_PADDED_BINS, 1 / _PADDED_BINS)
    blur = np.fft.rfft(np.exp(-0.5 * (distances / sigma_bins) ** 2) / (sigma_bins * np.sqrt(2 * np.pi))).real

    def filtered(counts: np.ndarray, response: np.ndarray) -> np.ndarray:
        return np.fft.irfft(np.fft.rfft(counts) * response)

    sharp = filtered(histogram, blur / (blur**2 + _WIENER_NOISE)).clip(min=0)
    total, count = filtered(centres * sharp, blur), filtered(sharp, blur)
    expected = np.divide(total, count, out=np.zeros_like(total), where=count != 0)
    return np.interp(values, centres, expected)


class _Spline:
    """A cubic B-spline near the values of the voxels `inside`, as Lee, Wolberg and Shin (1997) approximate it."""

    def __init__(self, inside: np.ndarray, spans: int) -> None:
        self._inside = inside
        knots = np.arange(-_DEGREE, spans + _DEGREE + 1.0)
        places = (np.linspace(0, spans, side) for side in inside.shape)
        self._bases = [BSpline.design_matrix(along, knots, _DEGREE).toarray() for along in places]  # (voxels, knots)
        # Each voxel proposes a value for each control point near it, and these are averaged by their squared weights.
        self._proposals = [basis**3 / np.square(basis).sum(axis=1, keepdims=True) for basis in self._bases]
        self._weights = _along_each_axis(inside.astype(float), [basis**2 for basis in self._bases])

    def through(self, values: np.ndarray) -> np.ndarray:
        """The spline on the whole grid."""
        volume = np.zeros(self._inside.shape)
        volume[self._inside] = values
        proposed = _along_each_axis(volume, self._proposals)
        controls = np.divide(proposed, self._weights, out=np.zeros_like(proposed), where=self._weights > 0)
        return _along_each_axis(controls, [basis.T for basis in self._bases])


def _along_each_axis(volume: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """Each matrix is (old size, new size). A product moves its axis to the end, so three restore their order."""
    for matrix in matrices:
        volume = np.tensordot(volume, matrix, axes=(0, 0))
    return volume
