import pytest
import ray

from alzray.basics import device
from alzray.basics.errors import InputError
from alzray.engine import gpus as gpu_trials
from alzray.engine.gpus import use_only_assigned_gpus
from alzray.engine.resources import Capacity, Team
from alzray.study.spec import Resources


def machine(cpus, gpus=0, count=1, **known):
    return Capacity([({"CPU": cpus, "GPU": gpus}, count)], **known)


@pytest.mark.parametrize(
    ("capacity", "asked", "fits", "team", "at_once"),
    [
        (machine(64, 8), {}, 24, Team(1, 8, 1), 8),
        (machine(64, 8), {}, 5, Team(1, 8, 1), 8),
        (machine(64, 8), {}, 3, Team(1, 8, 1), 8),
        (machine(16, 4, count=16), {"workers": 8}, 2, Team(8, 8, 1), 4),
        (machine(64, 8), {}, None, Team(1, 8, 1), 8),
        (machine(64, 8), {"workers": 4}, 24, Team(4, 8, 1), 2),
        (machine(16, 1), {"workers": 2}, 24, Team(1, 8, 1), 1),
        (machine(16, 1), {"workers": 2, "gpus_per_worker": 0}, 24, Team(2, 4, 0), 2),
        (machine(16, 1), {"gpus_per_worker": 0.25}, 24, Team(1, 4, 0.25), 4),
        (machine(16, 2), {"gpus_per_worker": 0.4}, 24, Team(1, 4, 0.5), 4),
        (machine(16, 4), {"gpus_per_worker": 0.3}, 24, Team(1, 1, 0.3333), 12),
        (machine(2, 1, gpus_work=False), {"workers": 2, "gpus_per_worker": 1}, 24, Team(2, 1, 0), 1),
        (machine(2), {}, 24, Team(1, 1, 0), 2),
        (machine(2), {}, 1, Team(1, 2, 0), 1),
        (machine(64), {}, 176, Team(1, 8, 0), 8),
    ],
)
def test_fits_run_side_by_side_and_take_several_gpus_only_if_asked(capacity, asked, fits, team, at_once):
    assert capacity.team(Resources(**asked), "resources", fits) == team
    assert capacity.teams_at_once(team) == at_once


@pytest.mark.parametrize("asked", [{"workers": 2, "gpus_per_worker": 1}, {"workers": 17}])
def test_what_is_asked_by_name_and_cannot_be_had_is_refused(asked):
    with pytest.raises(InputError, match="can have at most 16 CPUs and 1 GPUs"):
        machine(16, 1).team(Resources(**asked), "resources", 24)


@pytest.mark.parametrize(
    ("capacity", "jobs", "pool"),
    [
        (machine(64, 8, gpu_memory_bytes=80e9), 1000, Team(64, 1, 0.125)),
        (machine(64, 1, gpu_memory_bytes=12e9), 1000, Team(3, 1, 0.3333)),
        (machine(64, 8), 8, Team(8, 1, 1)),
        (machine(2, 8), 1000, Team(2, 1, 1)),
        (Capacity([({"CPU": 32}, 1), ({"CPU": 8, "GPU": 1}, 2)]), 1000, Team(16, 1, 0.125)),
    ],
)
def test_the_pool_for_files_has_a_worker_per_core_within_the_gpus_memory(capacity, jobs, pool):
    assert capacity.gpu_pool(jobs) == pool


@pytest.mark.parametrize(("assigned", "expected"), [([], "cpu"), (["3"], "cuda")])
def test_a_worker_that_sees_a_gpu_uses_it_only_if_it_was_given_one(monkeypatch, assigned, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    monkeypatch.setattr(device, "gpu_problem", lambda: "")
    monkeypatch.setattr("torch.cuda.current_device", lambda: 0)
    monkeypatch.setattr(ray, "get_gpu_ids", lambda: assigned)
    use_only_assigned_gpus()
    assert device.default_device().type == expected


@pytest.mark.parametrize(
    ("capacity", "asked", "fits", "team", "at_once"),
    [
        (machine(64, 8, count=8, gpu_memory_bytes=80e9), {}, 1000, Team(1, 2, 0.25), 256),
        (machine(64, 8, count=8, gpu_memory_bytes=80e9), {}, 100, Team(1, 4, 0.5), 128),
        (machine(64, 8, count=8, gpu_memory_bytes=80e9), {}, 60, Team(1, 8, 1), 64),
        (machine(16, 1, gpu_memory_bytes=8e9), {}, None, Team(1, 8, 0.5), 2),
        (machine(16, 1), {"gpus_per_worker": 1}, 24, Team(1, 8, 1), 1),
        (machine(16, 2), {"workers": 2}, 24, Team(2, 8, 1), 1),
        (machine(2), {}, 24, Team(1, 1, 0), 2),
    ],
)
def test_small_networks_share_a_gpu_if_some_would_wait(capacity, asked, fits, team, at_once):
    assert capacity.team(Resources(**asked), "resources", fits, batch_values=1e6) == team
    assert capacity.teams_at_once(team) == at_once


@pytest.mark.parametrize("problem", ["", "no kernel image is available"])
def test_a_team_does_without_nccl_if_one_nodes_gpu_is_too_old(monkeypatch, problem):
    answers = [gpu_trials._Answer("new", "", 10**10), gpu_trials._Answer("old", problem, 10**10)]
    monkeypatch.setattr(gpu_trials, "_try_gpu_nodes", lambda: answers)
    team = gpu_trials.with_tried_gpus(machine(8, 1, count=2)).team(Resources(workers=2), "resources", fits=1)
    assert (team.workers, team.gpus, team.may_use_nccl) == (2, 1, not problem)
