"""Smoothing and shrinking, against SciPy and plain means."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from alzray.mri.resample import as_tensor, shrink_to, smooth
from alzray.mri.scan import Scan


def noise(length, axis):
    return np.moveaxis(np.random.default_rng(0).random((length, 3, 5), dtype=np.float32), 0, axis)


@given(length=st.integers(1, 150), axis=st.integers(0, 2), sigma=st.floats(0.3, 6))
def test_smoothing_is_a_gaussian_mean_of_the_voxels_that_exist(length, axis, sigma):
    volume = noise(length, axis)

    def blurred(values):
        return ndimage.gaussian_filter1d(values, sigma, axis, mode="constant", radius=int(np.ceil(4 * sigma)))

    ours = smooth(as_tensor(volume), np.eye(3)[axis] * sigma).cpu().numpy()
    np.testing.assert_allclose(ours, blurred(volume) / blurred(np.ones_like(volume)), atol=1e-5)


@given(length=st.integers(1, 150), axis=st.integers(0, 2), share=st.floats(0.05, 1))
def test_a_shrunken_voxel_is_the_mean_of_what_it_covers(length, axis, share):
    volume = noise(length, axis)
    shape = list(volume.shape)
    shape[axis] = size = max(1, int(length * share))
    finest = np.repeat(np.moveaxis(volume, axis, 0), size, axis=0)
    expected = np.moveaxis(finest.reshape(size, length, 3, 5).mean(axis=1), 0, axis)
    np.testing.assert_allclose(shrink_to(Scan(volume, np.eye(4)), tuple(shape)).data, expected, atol=1e-4)
