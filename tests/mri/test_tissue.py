"""Tissue fractions and the warp, on synthetic brains whose answers are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from alzray.basics.errors import BadFile
from alzray.mri.morphometry import _template_maps, fit_warp, jacobian, modulated_grey_matter
from alzray.mri.regions.atlas import BY_NAME
from alzray.mri.regions.edges import with_cortex_to_its_edge
from alzray.mri.resample import resample, shrink
from alzray.mri.scaling import with_zero_background
from alzray.mri.scan import Scan
from alzray.mri.strip import looks_stripped, with_clean_background
from alzray.mri.template import mni_grid, template_map
from alzray.mri.tissue import Tissue, tissue_of_labelled, tissue_of_stripped

RADIUS = np.linalg.norm(np.indices((64, 64, 64)) - 31.5, axis=0)
IN_VENTRICLE, IN_WHITE, IN_CORTEX, IN_SKULL = RADIUS < 10, RADIUS < 22, RADIUS < 26, RADIUS < 30
CORTEX_ML = (IN_CORTEX & ~IN_WHITE).sum() / 1000


def onion(fluid=20.0, grey=64.0, white=100.0):
    """A ventricle in white matter, in 4 mm of cortex, in fluid."""
    sharp = np.select([IN_VENTRICLE, IN_WHITE, IN_CORTEX], [fluid, white, grey], fluid)
    noisy = ndimage.gaussian_filter(sharp, 0.5) + np.random.default_rng(0).normal(0, 2, sharp.shape)
    return (noisy * IN_SKULL).astype(np.float32)


def grey_of(image):
    return tissue_of_stripped(Scan(image.astype(np.float32), np.eye(4))).grey.data


def test_the_cortex_is_grey_matter_and_the_rim_of_a_ventricle_is_not():
    grey = grey_of(onion())
    assert grey.sum() / 1000 == pytest.approx(CORTEX_ML, rel=0.1)
    assert grey[RADIUS < 13].sum() < 0.05 * (np.abs(RADIUS - 10) < 0.5).sum()


@given(st.floats(0.01, 1000), st.floats(-3, 3))
def test_the_units_of_a_stripped_scan_do_not_matter(scale, offset):
    image = onion()[:, 28:36]
    rescaled = (image + 100 * offset + 0.123) * scale * (image != 0)
    assert np.abs(grey_of(rescaled) - grey_of(image)).mean() < 1e-3


def test_a_slow_change_in_brightness_is_not_taken_for_grey_matter():
    biased = grey_of(onion() * np.linspace(0.8, 1.2, 64))
    assert biased[..., :32].sum() == pytest.approx(biased[..., 32:].sum(), rel=0.15)


def test_one_slice_has_fractions_and_a_mask_has_none():
    assert 0.8 < grey_of(onion()[:, 32:33])[(np.abs(RADIUS - 24) < 1)[:, 32:33]].mean() <= 1
    with pytest.raises(BadFile, match="three tissues"):
        grey_of(IN_SKULL)


def test_with_labels_a_dark_lesion_stays_white_matter_and_a_t2_is_refused():
    numbers = [BY_NAME[name].left for name in ("lateral ventricle", "frontal white matter", "precuneus")]
    labels = np.select([IN_VENTRICLE, IN_WHITE, IN_CORTEX], numbers, 0).astype(np.uint8)
    image = np.where((RADIUS > 10) & (RADIUS < 15), np.float32(64), onion())
    volumes = tissue_of_labelled(Scan(image, np.eye(4)), labels).volumes_ml(IN_SKULL.sum() / 1000)
    assert volumes["grey_matter"] == pytest.approx(CORTEX_ML, rel=0.05)
    assert volumes["white_matter"] == pytest.approx((IN_WHITE & ~IN_VENTRICLE).sum() / 1000, rel=0.05)
    assert volumes["fluid"] == pytest.approx((IN_VENTRICLE | (IN_SKULL & ~IN_CORTEX)).sum() / 1000, rel=0.05)
    with pytest.raises(BadFile, match="T1"):
        tissue_of_labelled(Scan(onion(100, 64, 40), np.eye(4)), labels)


def test_lesions_in_most_of_the_white_matter_do_not_thin_the_cortex():
    numbers = [BY_NAME[name].left for name in ("lateral ventricle", "frontal white matter", "precuneus")]
    labels = np.select([IN_VENTRICLE, IN_WHITE, IN_CORTEX], numbers, 0).astype(np.uint8)
    healthy = Scan(onion(), np.eye(4))
    ill = Scan(np.where(~IN_VENTRICLE & (RADIUS < 19), np.float32(70), healthy.data), np.eye(4))
    first, second = (tissue_of_labelled(brain, labels).grey.data.sum() for brain in (healthy, ill))
    assert second == pytest.approx(first, rel=0.02)
    without_inner_layer = Scan(np.where(IN_CORTEX & ~IN_WHITE & (RADIUS < 23), numbers[1], labels), np.eye(4))
    first, second = (
        (with_cortex_to_its_edge(without_inner_layer, brain).data == numbers[2]).sum() for brain in (healthy, ill)
    )
    assert second == pytest.approx(first, rel=0.02)


def test_the_warp_undoes_a_swelling_and_modulation_keeps_the_grey_matter():
    coarse = shrink(template_map("gm"), 2).grid
    grey, white = (Scan(resample(own, coarse), coarse.affine) for own in _template_maps())
    places = np.indices(grey.data.shape).astype(float)
    from_middle = places - np.array([49.0, 58, 44])[:, None, None, None]
    read_at = places - 0.45 * from_middle * np.exp(-np.square(from_middle).sum(axis=0) / (2 * 14**2))
    larger = np.diag([1.1, 1.1, 1.1, 1])
    swollen = [Scan(ndimage.map_coordinates(own.data, read_at, order=1), larger @ own.affine) for own in (grey, white)]

    warp, grid = fit_warp(Tissue(*swollen), larger), mni_grid(3)
    before, after = (
        np.square(resample(swollen[0], grid, larger, own) - resample(grey, grid)).sum() for own in (None, warp)
    )
    assert after < 0.25 * before and jacobian(warp).min() > 0

    modulated = modulated_grey_matter(Tissue(*swollen), larger, grid, fwhm_mm=8)
    assert modulated.data.sum() * grid.voxel_ml == pytest.approx(
        swollen[0].data.sum() * swollen[0].grid.voxel_ml, rel=0.015
    )


def test_a_background_that_was_scaled_with_the_brain_is_still_background():
    standardised = (onion() - onion().mean()) / onion().std()
    np.testing.assert_allclose(grey_of(with_zero_background(standardised)), grey_of(onion()), atol=1e-3)
    inside_the_brain = onion()[20:44, 20:44, 20:44]
    assert np.array_equal(with_zero_background(inside_the_brain), inside_the_brain)


def test_a_stripped_scan_is_known_though_its_background_is_only_near_zero():
    noise = np.random.default_rng(0).uniform(-1, 1, RADIUS.shape)
    resliced = with_clean_background(Scan(onion() + 0.01 * noise, np.eye(4)))
    assert looks_stripped(resliced) and np.array_equal(resliced.data != 0, IN_SKULL)
    in_noisy_air = Scan(onion() + 3 * np.abs(noise), np.eye(4))
    assert with_clean_background(in_noisy_air) is in_noisy_air
