"""The two places where alzray reaches into Ray, which has no public switch for either.

pyproject.toml pins Ray's minor version for their sake, and tests/engine/test_internals.py tries both. If either name
has gone, the work is refused.
"""

from __future__ import annotations

import importlib
import ipaddress
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from unittest import mock

import ray

from alzray.basics.errors import AlzrayError

TESTED_RAY = "2.61"
IS_EMBEDDED = "ALZRAY_IN_EMBEDDED_RAY"  # a variable, so that workers know too


@contextmanager
def on_loopback_only() -> Iterator[None]:
    """A Ray that is started inside this binds its ports to loopback.

    Ray reads RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER for that, but only when it is imported, and it replaces a loopback
    address that is given to `ray.init` with the machine's own.
    """
    with _replaced("ray._private.ray_constants", "ENABLE_RAY_CLUSTER", False):
        address = ray.util.get_node_ip_address()
        if not ipaddress.ip_address(address).is_loopback:
            raise _untested(f"it would listen on {address}, where other machines could reach it")
        yield


def without_waiting_for_a_dashboard() -> AbstractContextManager[object]:
    """Ray Train's cleaner asks the dashboard whether the run is alive.

    Our own Ray has no dashboard, so there it only adds 12 s to the end. A user's cluster is left as it is.
    """
    if not os.environ.get(IS_EMBEDDED):
        return nullcontext()
    does_nothing = _found("ray.train.v2._internal.execution.callback", "ControllerCallback")
    return _replaced("ray.train.v2.api.data_parallel_trainer", "PlacementGroupCleanerCallback", does_nothing)


def _replaced(module: str, name: str, value: Any) -> AbstractContextManager[object]:
    _found(module, name)
    return mock.patch(f"{module}.{name}", value)


def _found(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        raise _untested(f"it has no {module}.{name}") from None


def _untested(reason: str) -> AlzrayError:
    return AlzrayError(
        f"alzray cannot run Ray {ray.__version__} by itself: {reason}. "
        f"Install ray=={TESTED_RAY}.*, or start a cluster and set RAY_ADDRESS."
    )
