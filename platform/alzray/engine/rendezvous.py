"""How Train workers find each other. torch's own rendezvous listens on every interface; this one on the node's."""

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


@dataclass
class NodeBoundTorchConfig(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend


class _Backend(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see a node's other GPUs

    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        backend = "nccl" if all(worker_group.execute(_has_gpu)) else "gloo"
        address, workers = worker_group.execute_single(0, _listen), len(worker_group)
        ray.get(
            [
                worker_group.execute_single_async(
                    rank, _join, address, rank, workers, backend, backend_config.timeout_s
                )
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


def _join(address: tuple[str, int], rank: int, workers: int, backend: str, timeout_s: int) -> None:
    timeout = timedelta(seconds=timeout_s)
    listener = _listeners.pop().detach() if rank == 0 else None
    store = distributed.TCPStore(*address, workers, rank == 0, timeout, master_listen_fd=listener)
    distributed.init_process_group(backend, store=store, rank=rank, world_size=workers, timeout=timeout)
