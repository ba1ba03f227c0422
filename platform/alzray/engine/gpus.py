"""Whether torch can use the GPUs that Ray counts, and which of them a worker may."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from alzray.basics.device import default_device, gpu_problem, keep_off_gpus
from alzray.basics.errors import some
from alzray.basics.progress import say
from alzray.engine.memory import keep_freed_memory
from alzray.engine.resources import Capacity, Team

_OTHER_NODES_S = 30  # a node whose GPUs another job holds is not waited for


class _Answer(NamedTuple):
    """How a node's GPU fared when torch tried it."""

    node: str
    problem: str  # empty if the GPU works
    memory_bytes: int


def with_tried_gpus(capacity: Capacity) -> Capacity:
    """Tries the GPUs. Returns `capacity` with their memory or, if torch can use none of them, without them."""
    count = capacity.total("GPU")
    if not count:
        return capacity
    answers = _try_gpu_nodes()
    problems = {answer.node: answer.problem for answer in answers if answer.problem}
    memories = [answer.memory_bytes for answer in answers if not answer.problem]
    if problems:
        reason = next(iter(problems.values()))
        if not memories:
            noun = "GPU" if count == 1 else "GPUs"
            say(f"Ray counts {count:g} {noun} that torch cannot use ({reason}). Going on with the CPUs.")
            return replace(capacity, gpus_work=False)
        say(f"torch cannot use the GPUs of {some(problems)} ({reason}). Workers there go on with the CPUs.")
    return replace(capacity, gpu_memory_bytes=min(memories), all_gpus_work=not problems)


def use_only_assigned_gpus() -> None:
    """Keeps a worker off the GPUs if Ray gave it none. Call it before the worker runs torch."""
    if not ray.get_gpu_ids():
        keep_off_gpus()


def ready_for_networks(team: Team) -> None:
    """Sets up a worker that fits networks."""
    use_only_assigned_gpus()
    keep_freed_memory()
    import torch

    from alzray.models.networks.replay import Replayer
    from alzray.models.networks.resident import RESIDENT

    torch.set_num_threads(team.cpus)
    torch.backends.cudnn.benchmark = team.cudnn_search
    Replayer.is_on = team.cuda_graphs
    RESIDENT.gpu_share = team.gpus


def _try_gpu_nodes() -> list[_Answer]:
    """Waits for the first node's answer however long it takes, and for the others' only briefly."""
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    if nodes:
        places = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes]
        trials = [_try_gpu.options(scheduling_strategy=place).remote() for place in places]
    else:
        say("Waiting for the cluster to start a node with a GPU")
        trials = [_try_gpu.remote()]
    ray.wait(trials, num_returns=1)
    answered, waiting = ray.wait(trials, num_returns=len(trials), timeout=_OTHER_NODES_S)
    for trial in waiting:
        ray.cancel(trial)
    return [_Answer(*answer) for answer in ray.get(answered)]


@ray.remote(num_cpus=0, num_gpus=0.01)
def _try_gpu() -> tuple[str, str, int]:
    """Returns the fields of an `_Answer` as a plain tuple, so that the worker need not import this module."""
    import torch

    node = ray.util.get_node_ip_address()
    problem = gpu_problem()
    if problem:
        return node, problem, 0
    return node, "", torch.cuda.get_device_properties(default_device()).total_memory
