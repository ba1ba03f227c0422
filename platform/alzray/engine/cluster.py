"""Joining the user's Ray cluster, or starting a private one."""

from __future__ import annotations

import importlib
import secrets
import signal
import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from alzray.basics.errors import InputError, some
from alzray.basics.home import private_folder
from alzray.basics.progress import say
from alzray.engine.embedded import embedded_ray
from alzray.engine.failures import unwrapped
from alzray.engine.logs import init_options
from alzray.engine.machine import cluster_address
from alzray.store.place import Place

_CONNECT_S = 10


def connect(cleanup: ExitStack, logs: Place, dashboard: bool = False) -> None:
    """Uses the caller's Ray, or else the one at RAY_ADDRESS (as under `ray job submit`), or else a new one.

    A new one leaves its logs in `logs` if the work fails.
    """
    if ray.is_initialized():
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)
    cleanup.callback(_handle_sigterm_in_python, on_sigterm)
    if cluster_address():
        _join(cluster_address(), cleanup)
    else:
        cleanup.enter_context(embedded_ray(logs, dashboard))
    _handle_sigterm_in_python(on_sigterm if callable(on_sigterm) else signal.getsignal(signal.SIGTERM))


def _handle_sigterm_in_python(handler: Any) -> None:
    """Ray installs a native handler, which aborts with a stack trace and lets nothing clean up."""
    if threading.current_thread() is threading.main_thread() and handler is not None:
        signal.signal(signal.SIGTERM, handler)


def _join(address: str, cleanup: ExitStack) -> None:
    try:
        named = urlsplit(address if "://" in address else f"//{address}")
        if named.port:
            socket.create_connection((named.hostname, named.port), _CONNECT_S).close()  # Ray would retry for minutes
        ray.init(address, **init_options())
    except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(
            f"RAY_ADDRESS is {address}, but that cluster cannot be joined: {error} "
            "Only one of its own nodes can join it; from elsewhere, use `ray job submit`."
        ) from None
    cleanup.callback(ray.shutdown)


def require_visible(folders: Sequence[Place]) -> None:
    """Workers exchange arrays and records through these folders, so every node must see the same ones."""
    if not ray.cluster_resources().get("CPU"):
        say("Waiting for the cluster to start a node")
        ray.get(_import.remote([]))
    here = ray.get_runtime_context().get_node_id()
    others = [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here and node["Resources"].get("CPU")]
    if not others:
        return
    for folder in folders:
        blind = _nodes_that_cannot_see(folder, others)
        if blind:
            raise InputError(
                f"{folder} cannot be seen from the cluster's node {some(blind)}. "
                "Put --out and ALZRAY_CACHE on a file system that all nodes share, or on S3."
            )


def _nodes_that_cannot_see(folder: Place, nodes: list[dict[str, Any]]) -> list[str]:
    if not folder.path.is_dir():
        private_folder(folder.path)
    marker = folder / f".probe-{secrets.token_hex(6)}"
    marker.write_json({})
    try:
        looks = []
        for node in nodes:
            on_node = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            looks.append(_sees.options(scheduling_strategy=on_node).remote(marker))
        with unwrapped():
            answers = ray.get(looks)
    finally:
        marker.remove()
    return [node["NodeManagerAddress"] for node, sees in zip(nodes, answers, strict=True) if not sees]


def warm_workers(modules: list[str]) -> None:
    """Has the idle workers import `modules`, while the driver is busy with its own imports."""
    for _ in range(int(ray.available_resources().get("CPU", 0))):
        _import.remote(modules)


@ray.remote
def _import(modules: list[str]) -> None:
    for module in modules:
        importlib.import_module(module)


@ray.remote(num_cpus=0)
def _sees(place: Place) -> bool:
    return place.exists()
