"""Visits that share a GPU's batches get the results that they would get alone."""

from functools import partial

import pytest
import torch

from alzray.basics.batching import batched, in_step
from alzray.mri.glance import _deepbet
from alzray.mri.hippocampus.segment import load_unet
from alzray.mri.regions.network import VIEW
from alzray.mri.regions.segment import load_network


class Doubling:
    def __init__(self):
        self.sizes = []

    def __call__(self, given):
        self.sizes.append(len(given))
        if (given < 0).any():
            raise ValueError("negative")
        return 2 * given


def doubled(network, number, times, width=1):
    given = torch.full((1, width), number)
    for _ in range(times):
        given = batched(network, given)
    return int(given[0, 0])


def test_calls_of_one_shape_are_joined_however_many_each_visit_makes():
    network = Doubling()
    visits = [(1, 3), (10, 1), (100, 0), (1000, 3), (7, 1, 2)]
    assert in_step([partial(doubled, network, *visit) for visit in visits]) == [8, 20, 100, 8000, 14]
    assert sorted(network.sizes) == [1, 2, 2, 3]


def test_a_batch_is_no_larger_than_one_head():
    network = Doubling()
    in_step([partial(doubled, network, 1, 1, 2**23)] * 3)
    assert network.sizes == [2, 1]


def test_an_error_ends_the_work_and_leaves_nobody_waiting():
    network = Doubling()
    with pytest.raises(ZeroDivisionError):
        in_step([partial(doubled, network, 1, 2), lambda: 1 / 0, partial(doubled, network, 1, 1)])
    assert network.sizes == [2, 1]
    with pytest.raises(ValueError, match="negative"):
        in_step([partial(doubled, network, number, 2) for number in (1, -1)])


@pytest.mark.parametrize(
    ("load", "shape"),
    [
        (lambda: _deepbet(torch.device("cpu")).bbox_model, (1, 1, 64, 64, 64)),
        (load_unet, (2, 1, 16, 24, 16)),
        (lambda: load_network().maps, (1, *VIEW.shape)),
    ],
    ids=["deepbet", "hippocampus", "regions"],
)
def test_our_networks_treat_each_visit_by_itself(load, shape):
    network = load()
    visits = [torch.rand(shape, generator=torch.Generator().manual_seed(seed)) * seed for seed in (1, 2)]
    together = in_step([partial(batched, network, visit) for visit in visits])
    with torch.no_grad():
        torch.testing.assert_close(together[1], network(visits[1]), atol=2e-3, rtol=1e-3)
