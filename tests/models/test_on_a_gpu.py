"""What only a real GPU can show."""

import numpy as np
import pytest
import torch

from alzray.basics.device import default_device
from alzray.models.networks.passes import Passes
from alzray.models.networks.replay import Replayer
from families import NETWORKS, TEST, cohort, fitted, relabelled
from helpers import EVENTS, NUMBER

pytestmark = pytest.mark.skipif(default_device().type != "cuda", reason="needs a GPU")

REPLAYED = [name for name in NETWORKS if name not in ("transfer", "own_network:Small")]


@pytest.mark.parametrize(
    ("name", "target"),
    [*((name, None) for name in REPLAYED), ("dsc_cnn", NUMBER), ("dsc_cnn", EVENTS)],
    ids=lambda given: getattr(given, "kind", given),
)
def test_replayed_steps_learn_what_plain_ones_do(name, target, tmp_path, monkeypatch):
    """Batches of two sizes, with dropout, batch norm and a falling rate."""
    data = cohort(name, 3, tmp_path)
    if target:
        data = relabelled(data, target)
    params = NETWORKS[name][1] | {"epochs": 4, "precision": "float32", "schedule": "cosine"}
    recorded, record = [], Replayer._record
    monkeypatch.setattr(Replayer, "_record", lambda *given: recorded.append(1) or record(*given))
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        replayed = fitted(name, data, params, target)
        monkeypatch.setattr(Passes, "replay_from_now", lambda self: None)
        plain = fitted(name, data, params, target)
    assert len(recorded) == 2
    np.testing.assert_allclose(*([point["loss"] for point in own.curve] for own in (replayed, plain)), rtol=2e-3)
    visits = data.visits.take(TEST)
    np.testing.assert_allclose(replayed.predict(visits), plain.predict(visits), rtol=2e-3, atol=2e-3)
