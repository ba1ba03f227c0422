"""Which MLflow store is in use: the user's server, or an SQLite file under ALZRAY_HOME."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import filelock

from alzray.errors import AlzrayError
from alzray.storage import home

if TYPE_CHECKING:
    from mlflow import MlflowClient


def is_embedded() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI")


def is_server() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def shown_uri() -> str:
    """The store's address without any password in it."""
    parts = urlsplit(tracking_uri())
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if parts.password else tracking_uri()


def artifact_location(experiment: str) -> str | None:
    """A server decides for itself. For a database, MLflow would use the current folder, which a job loses."""
    return None if is_server() else (home() / "artifacts" / experiment).as_uri()


def one_at_a_time() -> filelock.BaseFileLock:
    """For a look into the store and a change that depends on it, among the runs that share ALZRAY_HOME."""
    home().mkdir(parents=True, exist_ok=True)
    return filelock.FileLock(home() / "mlflow.lock", is_singleton=True)


def open_client() -> MlflowClient:
    from mlflow import MlflowClient

    with one_at_a_time():  # two runs must not both create the tables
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


def ui_command(port: int) -> list[str]:
    home().mkdir(parents=True, exist_ok=True)
    store = ["--backend-store-uri", tracking_uri(), "--default-artifact-root", (home() / "artifacts").as_uri()]
    return [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        *store,
        "--no-serve-artifacts",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
