"""Steps as CUDA graphs. Without a GPU, a stand-in records and replays them."""

import numpy as np
import pytest
import torch

from alzray.basics.device import default_device
from alzray.models.networks.replay import Replayer
from alzray.sizing.paths import training_path
from families import NETWORKS, TEST, cohort, fitted, relabelled
from graph_stand_in import stand_in
from helpers import EVENTS, NUMBER

REPLAYED = ["cnn3d", "dsc_cnn"]


@pytest.fixture
def recorded(monkeypatch):
    """Switches replays on, and lists the recordings that are made."""
    if default_device().type != "cuda":
        stand_in(monkeypatch)
    made, record = [], Replayer._record
    monkeypatch.setattr(Replayer, "is_on", True)
    monkeypatch.setattr(Replayer, "is_in_use", lambda: Replayer.is_on)
    monkeypatch.setattr(Replayer, "_record", lambda *given: made.append(1) or record(*given))
    return made


@pytest.mark.parametrize(
    ("name", "target"),
    [*((name, None) for name in REPLAYED), ("dsc_cnn", NUMBER), ("dsc_cnn", EVENTS)],
    ids=lambda given: getattr(given, "kind", given),
)
def test_replayed_steps_learn_what_plain_ones_do(name, target, tmp_path, recorded):
    """Batches of two sizes, with dropout, batch norm and a falling rate."""
    data = cohort(name, 3, tmp_path)
    if target:
        data = relabelled(data, target)
    params = NETWORKS[name][1] | {"epochs": 3, "batch_size": 7, "precision": "float32", "schedule": "cosine"}
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        replayed = fitted(name, data, params, target)
        Replayer.is_on = False
        plain = fitted(name, data, params, target)
    assert len(recorded) == 2
    np.testing.assert_allclose(*([point["loss"] for point in own.curve] for own in (replayed, plain)), rtol=2e-3)
    visits = data.visits.take(TEST)
    np.testing.assert_allclose(replayed.predict(visits), plain.predict(visits), rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(("name", "params"), [("own_network:Small", {}), ("cnn3d", {"micro_batch_size": 4})])
def test_a_users_network_and_micro_batches_are_not_replayed(name, params, tmp_path, recorded):
    fitted(name, cohort(name, 2, tmp_path), NETWORKS[name][1] | {"epochs": 3} | params)
    assert not recorded


def test_the_benchmark_checks_a_replayed_gradient(tmp_path, recorded):
    check = training_path(tmp_path, side=32).check
    replayed = check()
    Replayer.is_on = False
    assert len(recorded) == 1 and np.linalg.norm(replayed - check()) < 0.01 * np.linalg.norm(replayed)
