"""How Train workers find each other, and form teams that each work on one fit.

torch's own rendezvous listens on every interface. This one listens only on the node's address.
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

# A worker keeps these between the calls that it gets.
_listeners: list[socket.socket] = []  # the first worker's, from `_listen` until `_join`
_stores: list[distributed.Store] = []  # the last is the one that all teams of this worker group share


@dataclass
class TeamsConfig(TorchConfig):
    team_size: int = 1
    may_use_nccl: bool = True

    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend


class _Backend(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see a node's other GPUs

    def on_start(self, worker_group: Any, backend_config: TeamsConfig) -> None:
        backend = "nccl" if all(worker_group.execute(_has_gpu)) and backend_config.may_use_nccl else "gloo"
        address = worker_group.execute_single(0, _listen)
        workers = len(worker_group)
        joins = [
            worker_group.execute_single_async(rank, _join, address, rank, workers, backend, backend_config)
            for rank in range(workers)
        ]
        ray.get(joins)


def _has_gpu() -> bool:
    use_only_assigned_gpus()  # now, or Ray Train would put the worker on the node's first GPU
    return bool(ray.get_gpu_ids()) and torch.cuda.is_available()


def _listen() -> tuple[str, int]:
    host = ray.util.get_node_ip_address()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, 0), family=family)
    _listeners.append(listener)
    port = listener.getsockname()[1]
    return host, port


def _join(address: tuple[str, int], rank: int, workers: int, backend: str, config: TeamsConfig) -> None:
    host, port = address
    is_master = rank == 0
    timeout = timedelta(seconds=config.timeout_s)
    descriptor = None
    if is_master:
        descriptor = _listeners.pop().detach()
    store = distributed.TCPStore(host, port, workers, is_master, timeout, master_listen_fd=descriptor)
    _stores.append(store)

    team, rank_in_team = divmod(rank, config.team_size)
    full_teams = workers // config.team_size  # a cluster that is still growing may leave the last team short
    if team < full_teams:
        team_store = distributed.PrefixStore(f"team {team}", store)
        distributed.init_process_group(
            backend, store=team_store, rank=rank_in_team, world_size=config.team_size, timeout=timeout
        )


def next_ticket() -> int:
    """Counts 0, 1, 2 and so on across all teams, so that no two callers get the same number."""
    return _stores[-1].add("tickets", 1) - 1
