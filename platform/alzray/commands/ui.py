"""`alzray ui`."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from alzray.basics.errors import AlzrayError
from alzray.basics.progress import say
from alzray.registry.doorway import doorway
from alzray.registry.store import is_server, shown_uri, ui_command, ui_pages

# MLflow's job runners, and its fetches from the internet, serve features that a study never uses.
_QUIET = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}


def ui(port: int = 5000) -> None:
    """Serves MLflow's UI for the store in use, on loopback and to this user alone, until it is interrupted.

    Args:
        port: The port to listen on.

    Example:
        >>> alzray.ui(port=5001)
    """
    if is_server():
        say(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {shown_uri()}")
        return
    pages = ui_pages()
    with ExitStack() as held:
        # Not under TMPDIR, which may be longer than a socket's path can be.
        private_socket = Path(held.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) / "ui"
        try:
            held.enter_context(doorway(port, private_socket))
        except OSError as error:
            raise AlzrayError(f"port {port} cannot be used ({error.strerror}). Choose another with --port.") from None
        say("MLflow's UI is starting, which takes a few seconds. Ctrl-C stops it. Open one of these:")
        for title, page in pages.items():
            say(f"  {title}: http://127.0.0.1:{port}/{page}")
        _serve(ui_command(port, private_socket))


def _serve(command: list[str]) -> None:
    with subprocess.Popen(command, env=os.environ | _QUIET, start_new_session=True) as server:
        try:
            if server.wait():
                raise AlzrayError("MLflow's UI stopped; its own message is above.")
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)
