"""How Train workers find each other, and form teams that each work on one fit.

torch's own rendezvous listens on every interface; this one on the node's.
"""

from __future__ import annotations

import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import ray.train
import torch
from ray.train.backend import Backend
from ray.train.torch import TorchConfig
from torch import distributed

from alzray.engine.gpus import use_only_assigned_gpus

_listeners: list[socket.socket] = []
_stores: list[distributed.Store] = []  # the one that all teams of this worker group share


@dataclass
class TeamsConfig(TorchConfig):
    team_size: int = 1

    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend


class _Backend(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see a node's other GPUs

    def on_start(self, worker_group: Any, backend_config: TeamsConfig) -> None:
        backend = "nccl" if all(worker_group.execute(_has_gpu)) else "gloo"
        address, workers = worker_group.execute_single(0, _listen), len(worker_group)
        ray.get(
            [
                worker_group.execute_single_async(rank, _join, address, rank, workers, backend, backend_config)
                for rank in range(workers)
            ]
        )


def _has_gpu() -> bool:
    use_only_assigned_gpus()  # now, or Ray Train would put the worker on the node's first GPU
    return bool(ray.get_gpu_ids()) and torch.cuda.is_available()


def _listen() -> tuple[str, int]:
    host = ray.util.get_node_ip_address()
    _listeners.append(socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET))
    return host, _listeners[-1].getsockname()[1]


def _join(address: tuple[str, int], rank: int, workers: int, backend: str, config: TeamsConfig) -> None:
    timeout = timedelta(seconds=config.timeout_s)
    listener = _listeners.pop().detach() if rank == 0 else None
    _stores.append(distributed.TCPStore(*address, workers, rank == 0, timeout, master_listen_fd=listener))
    team, place = divmod(rank, config.team_size)
    if (team + 1) * config.team_size <= workers:  # a cluster that is still growing may leave a team short
        own = distributed.PrefixStore(f"team {team}", _stores[-1])
        distributed.init_process_group(backend, store=own, rank=place, world_size=config.team_size, timeout=timeout)


def next_ticket() -> int:
    """0, 1, 2 and so on, each given to one caller among all teams."""
    return _stores[-1].add("tickets", 1) - 1
