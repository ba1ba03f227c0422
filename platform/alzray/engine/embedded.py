"""A private Ray on this machine. It listens on loopback only, wants a token, and calls nobody."""

from __future__ import annotations

import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import ray

from alzray.basics.errors import InputError
from alzray.basics.home import home
from alzray.basics.installed import PACKAGE
from alzray.basics.progress import say
from alzray.engine.internals import IS_EMBEDDED, on_loopback_only
from alzray.engine.logs import init_options, keep_logs
from alzray.engine.machine import allowed_cpus
from alzray.store.place import Place

_SOCKET_FOLDER_BYTES = 36  # Ray adds about 70 to make a socket's path, and Linux allows 107
_TOKEN = secrets.token_hex(32)  # one per process, since Ray keeps the first that it reads
_LOOPBACK = "lo" if sys.platform == "linux" else "lo0"


@contextmanager
def embedded_ray(logs: Place, dashboard: bool = False) -> Iterator[None]:
    """Runs Ray for the length of the block. If that fails, and not for the user's input, its logs go to `logs`."""
    say("Starting Ray on this machine")
    # Ray opens its own folder to every user, so it lies inside this closed one.
    with tempfile.TemporaryDirectory(prefix="alz", dir=_short_temporary_folder(), ignore_cleanup_errors=True) as name:
        folder = Path(name)
        try:
            with _running(folder, dashboard):
                yield
        except InputError:
            raise
        except Exception:
            session_logs = folder / "ray" / "session_latest" / "logs"
            if session_logs.is_dir():
                keep_logs(session_logs, logs)
            raise


@contextmanager
def _running(folder: Path, dashboard: bool) -> Iterator[None]:
    with on_loopback_only():
        os.environ[IS_EMBEDDED] = "1"
        try:
            with mock.patch.dict(os.environ, _environment(folder)):
                started = ray.init(
                    "local",
                    num_cpus=allowed_cpus(),
                    include_dashboard=dashboard,
                    dashboard_host="127.0.0.1",
                    **init_options(),
                )
                if dashboard:
                    token = os.environ["RAY_AUTH_TOKEN"]
                    asked = f"the token {token}" if token == _TOKEN else "your RAY_AUTH_TOKEN"
                    say(f"Ray's dashboard is at http://{started.dashboard_url} until the run ends. It asks for {asked}")
            yield
        finally:
            ray.shutdown()
            del os.environ[IS_EMBEDDED]


def _short_temporary_folder() -> str:
    usual = tempfile.gettempdir()
    return usual if len(os.fsencode(usual)) + len("/alz12345678/ray") <= _SOCKET_FOLDER_BYTES else "/tmp"


def _environment(folder: Path) -> dict[str, str]:
    """For Ray's own processes, with `folder` as their HOME."""
    # Without this file in its HOME, Ray asks the cloud metadata service who hosts it, usage stats on or off.
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    own_home = Path.home()
    if (own_home / ".aws").is_dir():  # workers need the driver's S3 credentials
        (folder / ".aws").symlink_to(own_home / ".aws")
    return {
        "HOME": str(folder),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(own_home / ".cache"),  # model hubs keep theirs
        "PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE") or str(own_home / ".local"),
        "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(PACKAGE.parent)])),
        "ALZRAY_HOME": str(home()),
        "RAY_TMPDIR": str(folder),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or _TOKEN,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds every port to loopback, on Linux too
        "GLOO_SOCKET_IFNAME": _LOOPBACK,
        "NCCL_SOCKET_IFNAME": _LOOPBACK,
    }
