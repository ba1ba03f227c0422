import numpy as np
import pytest
from scipy import ndimage

from alzray.mri.negatives import is_shifted, shifted_to_zero, without_ringing
from alzray.mri.resample import shrink
from alzray.mri.scan import dice
from alzray.mri.template import template

BRAIN = shrink(template(), 3).data
BRAIN = BRAIN * (0.3 * BRAIN.max() < BRAIN)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_a_spline_adds_no_layer_around_a_stripped_brain(dtype):
    turned = ndimage.rotate(BRAIN * 1000 / BRAIN.max(), 6, reshape=False).astype(dtype).astype(np.float32)
    assert not is_shifted(turned) and np.count_nonzero(turned) > 1.3 * np.count_nonzero(BRAIN)
    assert np.count_nonzero(without_ringing(turned)) < 1.15 * np.count_nonzero(BRAIN)
    assert without_ringing(BRAIN) is BRAIN


def test_a_z_scored_head_gets_its_zero_back():
    head = BRAIN + 0.002 * BRAIN.max() * np.random.default_rng(0).random(BRAIN.shape)
    scores = (head - head.mean()) / head.std()
    assert is_shifted(scores) and not is_shifted(head)
    np.testing.assert_allclose(shifted_to_zero(scores), head / head.std(), atol=0.01)


def test_a_z_scored_brain_keeps_its_outline():
    scores = np.where(BRAIN > 0, (BRAIN - BRAIN[BRAIN > 0].mean()) / BRAIN[BRAIN > 0].std(), 0)
    assert is_shifted(scores) and without_ringing(scores) is scores
    assert dice(shifted_to_zero(scores) > 0, BRAIN > 0) > 0.995
