"""Whether torch can use the GPUs that Ray counts."""

from __future__ import annotations

from dataclasses import replace

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from alzray.basics.device import default_device, gpu_problem, keep_off_gpus
from alzray.basics.errors import some
from alzray.basics.progress import say
from alzray.engine.resources import Capacity

_OTHER_NODES_S = 30  # a node whose GPUs another job holds is not waited for


def with_tried_gpus(capacity: Capacity) -> Capacity:
    """`capacity` with the GPUs' memory or, if torch can use none of them, without them."""
    if not capacity.total("GPU"):
        return capacity
    nodes = [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    places = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes]
    if not places:
        say("Waiting for the cluster to start a node with a GPU")
    trials = [_try_gpu.options(scheduling_strategy=place).remote() for place in places] or [_try_gpu.remote()]
    ray.wait(trials)
    answered, waiting = ray.wait(trials, num_returns=len(trials), timeout=_OTHER_NODES_S)
    for trial in waiting:
        ray.cancel(trial)
    answers = ray.get(answered)
    problems = {node: problem for node, problem, _ in answers if problem}
    memories = [memory for _, problem, memory in answers if not problem]
    if not memories:
        count, reason = capacity.total("GPU"), next(iter(problems.values()))
        say(f"Ray counts {count:g} GPU{'s' * (count != 1)} that torch cannot use ({reason}). Going on with the CPUs.")
        return replace(capacity, gpus_work=False)
    if problems:
        reason = next(iter(problems.values()))
        say(f"torch cannot use the GPUs of {some(problems)} ({reason}). Workers there go on with the CPUs.")
    return replace(capacity, gpu_memory_bytes=min(memories))


def use_only_assigned_gpus() -> None:
    """For a worker that is about to run torch."""
    if not ray.get_gpu_ids():
        keep_off_gpus()


@ray.remote(num_cpus=0, num_gpus=0.01)
def _try_gpu() -> tuple[str, str, int]:
    """This node, why its GPU is of no use, and else that GPU's memory."""
    import torch

    node = ray.util.get_node_ip_address()
    if problem := gpu_problem():
        return node, problem, 0
    return node, "", torch.cuda.get_device_properties(default_device()).total_memory
