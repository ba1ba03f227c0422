"""What can be counted, on any device, of how a network is fed: reads, transfers and waits."""

from collections import Counter

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from alzray.models.catalogue import family, new_model
from alzray.models.contract import Recipe
from alzray.models.networks import loop, resident, samples
from alzray.models.networks.resident import Halved, Resident
from helpers import classes, stored, table_of, training_of

AUGMENTED = {"rotate_degrees": 10, "elastic": 0.02, "shift": 0.1, "intensity": 0.1, "noise": 0.1}
NETWORKS = {
    "dsc_cnn": ((1, 12, 12, 12), {"widths": [4, 4], "blocks": [1, 1]}),
    "cnn3d": ((1, 12, 12, 12), {"widths": [4], "dense": 4, "rotate_degrees": [-5, 5]}),
    "shallow2d": ((3, 12, 12), {"side": 8, "widths": [2], "patience": 0, "schedule": "constant"}),
    "speech_cnn": ((1, 5, 20), {"widths": [4]}),
}


class Crossings(TorchFunctionMode):
    """Counts the calls that would make the host wait for a GPU: those that read its values, or send it the host's."""

    NAMES = ("item", "tolist", "numpy", "cpu", "__float__", "__int__", "__bool__", "tensor", "as_tensor", "new_tensor")

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ in self.NAMES or any(isinstance(given, np.ndarray) for given in args):
            self.counts[func.__name__] += 1
        return func(*args, **(kwargs or {}))


def data_for(name, folder, visits=16):
    generator = np.random.default_rng(0)
    arrays = stored(generator.normal(size=(visits, *NETWORKS[name][0])), folder)
    return training_of(np.arange(visits) % 2, x=arrays, t=table_of(generator.normal(size=(visits, 3))))


def fit(name, data, **params):
    inputs = ("x", "t") if name == "dsc_cnn" else ("x",)
    params = family(name).resolve(AUGMENTED | NETWORKS[name][1] | {"precision": "float32"} | params)
    model = new_model(Recipe(name, params, inputs, classes()))
    model.fit(data)
    return model


@pytest.fixture
def reads(monkeypatch):
    """By visit, with nothing kept from another test."""
    counts, read, kept = Counter(), samples.Samples._read, Resident()

    def counted(self, arrays, index):
        counts[arrays.files[self.visit_of[index]]] += 1
        return read(self, arrays, index)

    monkeypatch.setattr(samples.Samples, "_read", counted)
    monkeypatch.setattr(samples, "RESIDENT", kept)
    monkeypatch.setattr(loop, "RESIDENT", kept)
    return counts


@pytest.mark.parametrize("name", NETWORKS)
def test_no_step_waits_for_the_host(tmp_path, name):
    data = data_for(name, tmp_path)

    def crossings(batch_size):
        fit(name, data, epochs=1, batch_size=batch_size)  # a shape's constants are sent once
        with Crossings() as counted:
            fit(name, data, epochs=2, batch_size=batch_size)
        return counted.counts

    in_few_steps = crossings(8)
    assert in_few_steps and crossings(2) == in_few_steps


def test_a_volume_is_read_once_for_all_epochs_and_fits(tmp_path, reads):
    data = data_for("cnn3d", tmp_path)
    fit("cnn3d", data, epochs=3)
    fit("cnn3d", data.take(np.arange(12)), epochs=3, learning_rate=0.01)
    del reads[data.visits.inputs["x"].files[0]]  # each fit also asks the first for its shape
    assert list(reads.values()) == [1] * 15


def test_what_does_not_fit_is_streamed_and_gives_the_same_model(tmp_path, reads, monkeypatch):
    data = data_for("cnn3d", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Resident, "_device_bytes", lambda self: 2 * 6 * 12**3 * 2)  # half of it holds six volumes
        patch.setattr(resident, "_peak_bytes", lambda: 0)
        streamed = fit("cnn3d", data, epochs=4, batch_size=4)
    assert len(samples.RESIDENT._kept) == 6 and sorted(reads.values())[-10] == 4
    samples.RESIDENT._step_bytes.clear()
    assert np.array_equal(
        streamed.predict(data.visits), fit("cnn3d", data, epochs=4, batch_size=4).predict(data.visits)
    )


def test_a_larger_network_gets_the_room_that_samples_took(monkeypatch):
    monkeypatch.setattr(Resident, "_device_bytes", lambda self: 1e9)
    kept = Resident()
    sample = Halved(torch.empty(10**8, dtype=torch.half, device="meta"), 1.0)
    for network, peak_bytes, expected in (("small", 0, 2), ("large", 5.5e8, 1), ("huge", 9e8, 0)):
        monkeypatch.setattr(resident, "_peak_bytes", lambda peak=peak_bytes: peak)
        kept.make_way_for(network)
        assert kept._bytes <= 0.05e9
        kept.note_step_of(network)
        assert network not in kept._step_bytes  # the first step's peak is not typical
        kept.note_step_of(network)
        for key in range(5):
            kept.offer(key, sample)
        assert len(kept._kept) == expected


@pytest.mark.parametrize("size", [0, 1e-9, 1, 1.7e6, 1e12])
def test_half_precision_keeps_three_digits_at_any_size(size):
    sample = torch.linspace(-0.01, 1, 1000) * size
    halved = Halved.of(sample)
    torch.testing.assert_close(halved.values.float() * halved.scale, sample, rtol=5e-4, atol=size * 1e-9)


def test_large_samples_are_predicted_and_explained_a_few_at_a_time_with_the_same_result(tmp_path, monkeypatch):
    data = data_for("cnn3d", tmp_path)
    model = fit("cnn3d", data, epochs=1, batch_size=8)
    whole = model.predict(data.visits), model.explain(data.visits)["saliency"]
    sizes = set()
    model.net.register_forward_pre_hook(lambda net, given: sizes.add(len(given[0].arrays[0])))
    monkeypatch.setattr("alzray.models.networks.network._MOST_VALUES_PREDICTED_AT_ONCE", 2 * 12**3)
    np.testing.assert_allclose(model.predict(data.visits), whole[0], atol=1e-5)
    np.testing.assert_allclose(model.explain(data.visits)["saliency"], whole[1], atol=1e-5)
    assert sizes == {2}
