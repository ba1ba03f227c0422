import pytest
import ray.train

from alzray.engine.train import _while_it_gains


def test_a_group_that_has_used_up_its_restarts_is_replaced_only_if_it_finished_a_fit():
    done = []

    def run_group():
        if len(done) < 3:
            done.append("a fit")
        raise ray.train.WorkerGroupError("a worker died", {})

    with pytest.raises(ray.train.TrainingFailedError):
        _while_it_gains(run_group, lambda: len(done))
    assert len(done) == 3
