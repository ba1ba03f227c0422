"""Real servers for the cluster and fault tests, which `make test-cluster` runs in a network of their own."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import boto3
import psutil
import pytest

from fault_study import write_study
from helpers import answers, command, free_port, wait_until
from processes import Server


@pytest.fixture(scope="session", autouse=True)
def closed_network():
    if os.geteuid() != 0 or set(psutil.net_if_addrs()) != {"lo"}:
        pytest.fail("these tests mount disks and open ports on every interface: run `make test-cluster` as root")


@pytest.fixture(scope="session")
def postgres():
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    port = free_port()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shutil.chown(folder, "nobody")
        own = {"user": "nobody", "cwd": folder}
        subprocess.run([programs / "initdb", "-D", folder, "-U", "mlflow", "-A", "trust", "-N"], check=True, **own)
        with Server([programs / "postgres", "-D", folder, "-p", port, "-k", folder], **own):
            ready = [programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port), "-U", "mlflow", "-d", "postgres"]
            wait_until(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql+psycopg2://mlflow@127.0.0.1:{port}/postgres"


@pytest.fixture(scope="session")
def mlflow_server(postgres, tmp_path_factory):
    port, artifacts = free_port(), tmp_path_factory.mktemp("artifacts")
    arguments = ["--port", port, "--workers", 1, "--backend-store-uri", postgres, "--artifacts-destination", artifacts]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with Server([sys.executable, "-m", "mlflow", "server", *arguments], env=os.environ | quiet) as server:
        server.url = f"http://127.0.0.1:{port}"
        wait_until(lambda: answers(f"{server.url}/health"))
        yield server


@pytest.fixture(scope="session")
def bucket(tmp_path_factory):
    """The client of a SeaweedFS server with the bucket `lab`. This process's environment leads to it."""
    variables = {
        "AWS_ENDPOINT_URL": "http://127.0.0.1:8333",
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    folder = tmp_path_factory.mktemp("s3")
    arguments = ["-ip=127.0.0.1", f"-dir={folder}", "-s3", "-master.volumeSizeLimitMB=64", "-volume.max=50"]
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        with Server(["weed", "server", *arguments], stderr=subprocess.DEVNULL):
            client = boto3.client("s3")

            def is_ready():
                with suppress(Exception):
                    return client.list_buckets()["Buckets"] or client.create_bucket(Bucket="lab")

            wait_until(is_ready)
            yield client


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The predictions that every disturbed run must end with."""
    folder = tmp_path_factory.mktemp("undisturbed")
    command("run", write_study(folder), "--out", folder / "out", env=os.environ | {"ALZRAY_HOME": str(folder / "home")})
    return folder / "out/predictions.csv"
