"""Which MLflow store is in use: the user's server, or an SQLite file under ALZRAY_HOME."""

from __future__ import annotations

import logging
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import filelock

from alzray.basics.digests import digest
from alzray.basics.errors import AlzrayError, InputError
from alzray.basics.home import close_to_others, home, is_address, private_folder, private_home

if TYPE_CHECKING:
    from mlflow import MlflowClient

_ARTIFACTS = "ALZRAY_ARTIFACTS"
_MOST_LINKED_STUDIES = 5
_DATABASE_SERVERS = ("postgresql", "mysql", "mssql")


def is_embedded() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI")


def embedded_file() -> Path | None:
    """The one file that holds the runs and the registry, unless the user has named another store."""
    return home() / "mlflow.db" if is_embedded() and not os.environ.get("MLFLOW_REGISTRY_URI") else None


def is_server() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def shown_uri() -> str:
    """The store's address without any password in it."""
    parts = urlsplit(tracking_uri())
    if not parts.password:
        return tracking_uri()
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host).geturl()


def artifact_location(experiment: str) -> str | None:
    """Where an experiment's models go. None leaves that to the store, as any server or managed service can."""
    root = os.environ.get(_ARTIFACTS)
    if root and is_address(root):
        return f"{root.rstrip('/')}/{experiment}"
    if root:
        return private_folder(Path(root).expanduser().absolute() / experiment).as_uri()
    if is_embedded():
        return (private_home() / "artifacts" / experiment).as_uri()
    if _scheme() == "sqlite":  # beside the database, so that whoever can open the one can open the other
        database = Path(tracking_uri().partition(":///")[2].partition("?")[0]).absolute()
        return (private_folder(database.parent / "artifacts") / experiment).as_uri()
    return None


def require_place_for_artifacts() -> None:
    if _scheme() in _DATABASE_SERVERS and not os.environ.get(_ARTIFACTS):
        raise InputError(
            f"MLFLOW_TRACKING_URI names a database, {shown_uri()}, which holds no files. On this machine's own disk, "
            f"nobody else could load the models. Set {_ARTIFACTS} to a shared folder or an s3:// address."
        )


def _scheme() -> str:
    return urlsplit(tracking_uri()).scheme.partition("+")[0]


def one_at_a_time() -> filelock.BaseFileLock:
    """For a look into the store and a change that depends on it, among the runs that share ALZRAY_HOME."""
    return filelock.FileLock(private_home() / "mlflow.lock", is_singleton=True)


def registering(name: str) -> filelock.BaseFileLock:
    """For finding a version of one model, or else adding it. Nothing else waits for this."""
    return filelock.FileLock(private_folder(home() / "locks") / digest(tracking_uri(), name))


def _close_embedded_store() -> None:
    if is_embedded():
        (private_home() / "mlflow.db").touch(mode=0o600)
        close_to_others(home() / "mlflow.db")


def open_client() -> MlflowClient:
    from mlflow import MlflowClient

    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)  # it prints a trace of what it then raises
    with one_at_a_time():  # two runs must not both create the tables
        _close_embedded_store()
        client = MlflowClient(tracking_uri(), os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri())
        if not is_server():
            client.search_registered_models(max_results=1)
    return client


@contextmanager
def explained(remedy: str) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        reason = str(error).splitlines()[0].replace(tracking_uri(), shown_uri())
        raise AlzrayError(f"MLflow at {shown_uri()} failed: {reason:.300} {remedy}") from None


def ui_command(port: int, private_socket: Path) -> list[str]:
    """It listens on `private_socket` alone, and takes requests that name `port`."""
    _close_embedded_store()
    store = ["--backend-store-uri", tracking_uri(), "--default-artifact-root", (home() / "artifacts").as_uri()]
    listening = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    # A line for each request would bury the links.
    options = ["--uvicorn-opts", shlex.join(["--uds", str(private_socket), "--log-level", "warning"])]
    return [sys.executable, "-m", "mlflow", "server", *store, "--no-serve-artifacts", *listening, *options]


def ui_pages() -> dict[str, str]:
    """The runs of the latest studies, and the models. MLflow's own first page is about traces, which a study lacks."""
    with explained("Check MLFLOW_TRACKING_URI."):
        found = open_client().search_experiments(max_results=_MOST_LINKED_STUDIES, filter_string="name != 'Default'")
    runs = {
        f"Runs of {own.name}": f"#/experiments/{own.experiment_id}/runs?workflowType=machine_learning" for own in found
    }
    return runs | {"Registered models": "#/models?workflowType=machine_learning"}
