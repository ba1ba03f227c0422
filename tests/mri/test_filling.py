import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from alzray.mri.regions.filling import labelled_coarse_to_fine

SHAPES = st.tuples(*[st.integers(1, 14)] * 3)
SPACINGS = st.tuples(*[st.sampled_from([0.5, 0.9, 1.25, 2.0, 5.0])] * 3)


def filled(truth, inside, spacing_mm, certainty):
    """Also how often each voxel was asked for."""
    asked = torch.zeros(truth.shape, dtype=torch.int64)

    def labeller(voxels):
        asked[tuple(voxels.T)] += 1
        return truth[tuple(voxels.T)], torch.full([len(voxels)], certainty)

    return labelled_coarse_to_fine(inside, np.array(spacing_mm), labeller)[0], asked


@given(SHAPES, SPACINGS, st.integers(0, 1000))
def test_an_unsure_network_is_asked_once_for_each_voxel_inside(shape, spacing_mm, seed):
    rng = np.random.default_rng(seed)
    truth, inside = torch.tensor(rng.integers(1, 3, shape, np.uint8)), torch.tensor(rng.random(shape) < 0.8)
    labels, asked = filled(truth, inside, spacing_mm, certainty=0.6)
    assert torch.equal(labels, truth * inside) and torch.equal(asked, inside.long())


@given(SHAPES, SPACINGS, st.integers(0, 1000))
def test_convex_regions_are_found_exactly(shape, spacing_mm, seed):
    rng = np.random.default_rng(seed)
    height = np.tensordot(rng.normal(size=3), np.indices(shape), 1)
    truth = torch.tensor(1 + np.digitize(height, [-4, 0, 4]), dtype=torch.uint8)
    inside = torch.tensor(rng.random(shape) < 0.9)
    assert torch.equal(filled(truth, inside, spacing_mm, certainty=0.99)[0], truth * inside)


def test_an_even_region_is_asked_for_at_2_mm():
    truth = torch.ones(9, 9, 9, dtype=torch.uint8)
    assert filled(truth, truth > 0, (0.5, 1, 2), certainty=0.99)[1].sum() == 3 * 5 * 9
