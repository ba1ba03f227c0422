"""A head and two workers that share no disk, through the Jobs API, with S3 and MLflow on PostgreSQL."""

import io
import os
import secrets
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from fault_study import assert_same_predictions, each_model_once, versions_in, write_study
from helpers import answers, command, wait_until
from processes import Server

BIN, URL = Path(sys.executable).parent, "http://127.0.0.1:8265"


class Cluster(ExitStack):
    """Each node sees its own folder at `disk`, which holds its HOME, its ALZRAY_HOME and Ray's files."""

    def __init__(self, mlflow_url):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.disk, self.nodes = self.folder / "disk", []
        self.disk.mkdir()
        self.environment = os.environ | {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "MLFLOW_TRACKING_URI": mlflow_url,
            "ALZRAY_CACHE": "s3://lab/cache",
        }

    def add_node(self, *options):
        number = len(self.nodes) + 1
        (own := self.folder / str(number)).mkdir()
        (own / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")  # or Ray asks the cloud who hosts it
        start = [
            "ray",
            "start",
            "--block",
            f"--node-ip-address=127.0.0.{number + 1}",
            "--object-store-memory=200000000",
        ]
        start += ["--min-worker-port=0", "--max-worker-port=0"]
        start += options or ["--address=127.0.0.2:6379", "--num-cpus=1", "--dashboard-agent-listen-port=0"]
        private = ["unshare", "--mount", "sh", "-c", f'mount --bind {own} {self.disk} && exec "$@"', "sh"]
        places = {"HOME": str(self.disk), "ALZRAY_HOME": f"{self.disk}/home", "TMPDIR": str(self.disk)}
        self.nodes.append(self.enter_context(Server([*private, *start], env=self.environment | places)))

    def ray(self, *arguments):
        done = subprocess.run([BIN / "ray", *arguments], env=self.environment, capture_output=True, text=True)
        return done.stdout + done.stderr

    def submit(self, *arguments, wait=True):
        return self.ray("job", "submit", f"--address={URL}", *["--no-wait"] * (not wait), "--", "alzray", *arguments)

    def asked(self, path):
        headers = {"Authorization": f"Bearer {self.environment['RAY_AUTH_TOKEN']}"}
        return pd.read_json(urllib.request.urlopen(urllib.request.Request(URL + path, headers=headers)), typ="series")


@pytest.fixture(scope="module")
def cluster(bucket, mlflow_server):
    with Cluster(mlflow_server.url) as started:
        started.add_node("--head", "--num-cpus=0")
        wait_until(lambda: answers(f"{URL}/api/gcs_healthz"))
        started.add_node()
        started.add_node()
        wait_until(lambda: "/2.0 CPU" in started.ray("status", "--address=127.0.0.2:6379"))
        yield started


def keys(bucket, prefix):
    return {
        o["Key"]: o["LastModified"] for o in bucket.list_objects_v2(Bucket="lab", Prefix=prefix).get("Contents", [])
    }


def content(bucket, key):
    return io.BytesIO(bucket.get_object(Bucket="lab", Key=key)["Body"].read())


def test_the_jobs_api_needs_the_token(cluster):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{URL}/api/jobs/")


def test_a_folder_or_data_that_workers_cannot_see_is_refused(cluster, tmp_path):
    log = cluster.submit("run", write_study(tmp_path), "--out", f"{cluster.disk}/out")
    assert "cannot be seen from the cluster's node 127.0.0." in log and "Preparing" not in log
    write_study(cluster.folder / "1/data")
    log = cluster.submit("run", f"{cluster.disk}/data/study.yaml", "--out", "s3://lab/unseen")
    assert "cannot be seen from the node" in log and "Traceback" not in log


def test_a_study_on_s3_survives_the_loss_of_a_node(cluster, bucket, mlflow_server, undisturbed, tmp_path):
    write_study(tmp_path / "data", "nodes")
    for file in filter(Path.is_file, (tmp_path / "data").rglob("*")):
        bucket.upload_file(str(file), "lab", str(file.relative_to(tmp_path)))
    job = ["run", "s3://lab/data/study.yaml", "--out", "s3://lab/runs/first"]
    name = cluster.submit(*job, wait=False).split("Job '")[1].split("'")[0]

    def status():
        return cluster.asked(f"/api/jobs/{name}")["status"]

    def log():
        return cluster.asked(f"/api/jobs/{name}/logs")["logs"]

    wait_until(lambda: keys(bucket, "runs/first/state.json") or status() == "FAILED")
    elsewhere = cluster.environment | {"ALZRAY_HOME": str(tmp_path / "elsewhere")}
    assert "another run is writing to s3://lab/runs/first" in command(*job, status=2, env=elsewhere)
    wait_until(lambda: keys(bucket, "runs/first/work/live/") or status() == "FAILED", 300)
    assert status() == "RUNNING" and "Searching (percent): done" in log(), log()
    finished = keys(bucket, "runs/first/work/fits/") | keys(bucket, "runs/first/work/trials/")
    cluster.nodes[1].kill()
    cluster.add_node()  # as an autoscaler would
    wait_until(lambda: status() != "RUNNING", 400)
    assert status() == "SUCCEEDED" and "Report:   s3://lab/runs/first/report.html" in log(), log()
    assert_same_predictions(content(bucket, "runs/first/predictions.csv"), undisturbed)
    assert b"s3://lab/data/cohort.csv" in content(bucket, "runs/first/resolved-study.yaml").read()
    assert not list(cluster.disk.iterdir())

    # A machine that has seen nothing of the study finds all of it on S3 and in MLflow.
    assert "Starting Ray" not in command(
        "predict", "models:/nodes/1", "s3://lab/data/cohort.csv", "--out", "s3://lab/p.csv", env=elsewhere
    )
    held_out = pd.read_csv(undisturbed).query("model == 'best'").set_index("row")["p_AD"]
    assert pd.read_csv(content(bucket, "p.csv"))["p_AD"][held_out.index].tolist() == pytest.approx(held_out, abs=1e-5)
    assert "reference" in command("compare", "s3://lab/runs/first", env=elsewhere)
    assert "Training networks" not in command(*job, env=elsewhere)
    assert finished.items() <= keys(bucket, "runs/first/work/").items()
    assert versions_in(mlflow_server.url, "nodes") == each_model_once("nodes")

    bucket.copy_object(Bucket="lab", Key="data/pictures/0.png", CopySource="lab/data/cohort.csv")
    assert "the data changed since" in command(*job, status=2, env=elsewhere)
