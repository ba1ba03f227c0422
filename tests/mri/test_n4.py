"""Our N4, against ITK's."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from alzray.mri.n4 import log_bias_field
from alzray.mri.read import read_scan
from alzray.mri.resample import shrink


def by_itk(volume, inside, iterations):
    image = sitk.GetImageFromArray(volume)
    corrector = sitk.N4BiasFieldCorrectionImageFilter()
    corrector.SetMaximumNumberOfIterations(iterations)
    corrector.SetConvergenceThreshold(0)
    corrector.Execute(image, sitk.GetImageFromArray(inside.astype(np.uint8)))
    return sitk.GetArrayFromImage(corrector.GetLogBiasFieldAsImage(image))


def require_itks_field(volume, inside, iterations):
    expected = by_itk(volume, inside, iterations)
    assert expected[inside].std() > 0.005
    np.testing.assert_allclose(log_bias_field(volume, inside, iterations)[inside], expected[inside], atol=2e-4)


@pytest.mark.parametrize("seed", range(5))
def test_any_shape_mask_and_levels_give_itks_field(seed):
    draw = np.random.default_rng(seed)
    shape = draw.integers(8, 24, 3)
    tissues = draw.choice([0.3, 0.7, 1.0], shape) * draw.normal(1, 0.02, shape)
    bias = np.exp(np.tensordot(draw.normal(0, 0.02, 3), np.indices(shape), 1))
    inside = ndimage.gaussian_filter(draw.normal(size=shape), 2) > 0
    require_itks_field((tissues * bias).astype(np.float32), inside, [8] * (1 + seed % 4))


def test_an_old_head_gets_itks_field(data):
    volume = shrink(read_scan(data / "oasis1-heads/scans/OAS1_0179_MR1_mpr-1_anon.nii.gz"), 8).data
    require_itks_field(volume / volume.max(), volume > 0.25 * volume.max(), [25] * 3)


def test_an_even_image_has_no_field():
    assert not log_bias_field(np.ones((6, 7, 8)), np.ones((6, 7, 8), bool), [3]).any()
