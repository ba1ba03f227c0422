"""Joining the user's Ray cluster, or starting a private one."""

from __future__ import annotations

import importlib
import logging
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from alzray.basics.digests import PACKAGE
from alzray.basics.errors import InputError, some
from alzray.basics.files import remove, write_text
from alzray.basics.home import private_folder
from alzray.basics.progress import say
from alzray.engine.failures import unwrapped
from alzray.store.addresses import refreshed

_SOCKET_FOLDER_BYTES = 36  # Ray adds about 70 to make a socket's path, and Linux allows 107
_CONNECT_S = 10
_TOKEN = secrets.token_hex(32)  # one per process, since Ray keeps the first that it reads
_LOOPBACK = "lo" if sys.platform == "linux" else "lo0"


def cluster_address() -> str:
    """The cluster that the user named, or "" for a private one."""
    address = os.environ.get("RAY_ADDRESS", "").strip()
    return "" if address == "local" else address


def connect(cleanup: ExitStack) -> None:
    """Uses the caller's Ray, or else the one at RAY_ADDRESS (as under `ray job submit`), or else a new one."""
    if ray.is_initialized():
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)
    cleanup.callback(_handle_sigterm_in_python, on_sigterm)
    if address := cluster_address():
        _join(address, cleanup)
    else:
        _start_private(cleanup)
    _handle_sigterm_in_python(on_sigterm if callable(on_sigterm) else signal.getsignal(signal.SIGTERM))


def _handle_sigterm_in_python(handler: Any) -> None:
    """Ray installs a native handler, which aborts with a stack trace and lets nothing clean up."""
    if threading.current_thread() is threading.main_thread() and handler is not None:
        signal.signal(signal.SIGTERM, handler)


def _join(address: str, cleanup: ExitStack) -> None:
    try:
        if (named := urlsplit(address if "://" in address else f"//{address}")).port:
            socket.create_connection((named.hostname, named.port), _CONNECT_S).close()  # Ray would retry for minutes
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"RAY_ADDRESS is {address}, but that cluster cannot be joined: {error}") from None
    cleanup.callback(ray.shutdown)


def require_visible(folders: Sequence[Path]) -> None:
    """Workers exchange arrays and records through these folders, so every node must see the same ones."""
    if not ray.cluster_resources().get("CPU"):
        say("Waiting for the cluster to start a node")
        ray.get(_import.remote([]))
    here = ray.get_runtime_context().get_node_id()
    nodes = [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here and node["Resources"].get("CPU")]
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
    for folder in folders if nodes else ():
        if not folder.is_dir():
            private_folder(folder)
        write_text(probe := folder / f".probe-{secrets.token_hex(6)}", "")
        try:
            with unwrapped():
                seen = ray.get([_sees.options(scheduling_strategy=place).remote(probe) for place in places])
        finally:
            remove(probe)
        if blind := [node["NodeManagerAddress"] for node, sees in zip(nodes, seen, strict=True) if not sees]:
            raise InputError(
                f"{folder} cannot be seen from the cluster's node {some(blind)}. "
                "Put --out and ALZRAY_CACHE on a file system that all nodes share, or on S3."
            )


def warm_workers(modules: list[str]) -> None:
    """Has the idle workers import `modules`, while the driver is busy with its own imports."""
    for _ in range(int(ray.available_resources().get("CPU", 0))):
        _import.remote(modules)


@ray.remote
def _import(modules: list[str]) -> None:
    for module in modules:
        importlib.import_module(module)


@ray.remote(num_cpus=0)
def _sees(path: Path) -> bool:
    return os.path.exists(refreshed(path))


def _allowed_cpus() -> int:
    """Ray knows a container's limit, but neither SLURM's nor `taskset`'s."""
    limits = [ray._private.utils.get_num_cpus(), int(os.environ.get("SLURM_CPUS_ON_NODE") or sys.maxsize)]
    return int(min(limits + ([len(os.sched_getaffinity(0))] if sys.platform == "linux" else [])))


def _start_private(cleanup: ExitStack) -> None:
    say("Starting Ray on this machine")
    base = tempfile.gettempdir()
    short_base = base if len(os.fsencode(base)) + len("/alz12345678/r") <= _SOCKET_FOLDER_BYTES else "/tmp"
    folder = Path(
        cleanup.enter_context(tempfile.TemporaryDirectory(prefix="alz", dir=short_base, ignore_cleanup_errors=True))
    )
    # Without this file in its HOME, Ray asks the cloud metadata service who hosts it, usage stats on or off.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    own_home = Path.home()
    if (own_home / ".aws").is_dir():  # workers need the driver's S3 credentials
        (folder / ".aws").symlink_to(own_home / ".aws")
    environment = {
        "HOME": str(folder),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(own_home / ".cache"),  # model hubs keep theirs
        "PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE") or str(own_home / ".local"),
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(PACKAGE.parent)])),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _TOKEN,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds every port to loopback, on Linux too
        "GLOO_SOCKET_IFNAME": _LOOPBACK,
        "NCCL_SOCKET_IFNAME": _LOOPBACK,
    }
    cleanup.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    cleanup.callback(ray.shutdown)
    with mock.patch.dict(os.environ, environment):
        ray.init(
            "local",
            num_cpus=_allowed_cpus(),
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=str(folder / "r"),  # Ray opens this one to every user, so it lies inside a closed one
        )
