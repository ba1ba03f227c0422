"""`ray job submit` to a real head node, from the checkout."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from alzray.basics.text import format_yaml
from helpers import answers, free_port, people, study_of, wait_until
from processes import Server

CHECKOUT, RAY = Path(__file__).parents[2], Path(sys.executable).with_name("ray")


def test_a_submitted_job_joins_the_cluster_and_refuses_a_folder_that_would_vanish(tmp_path):
    models = {"table": {"family": "logistic", "inputs": ["clinical"], "trials": 2}}
    (tmp_path / "study.yaml").write_text(format_yaml(study_of(people(), tmp_path, name="submitted", models=models)))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")  # or Ray asks the cloud who hosts it
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PATH": f"{RAY.parent}{os.pathsep}{os.environ['PATH']}",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    url = f"http://127.0.0.1:{(port := free_port())}"

    def submit(out):
        job = ["python", "-m", "alzray", "run", tmp_path / "study.yaml", "--out", out]
        arguments = [RAY, "job", "submit", "--address", url, "--runtime-env", "jobs/runtime-env.yaml", "--", *job]
        done = subprocess.run(arguments, cwd=CHECKOUT, env=environment, capture_output=True, text=True, timeout=300)
        return done.stdout + done.stderr

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        start = [
            RAY,
            "start",
            "--head",
            "--block",
            f"--port={free_port()}",
            f"--dashboard-port={port}",
            f"--dashboard-agent-listen-port={(agent_port := free_port())}",
            f"--temp-dir={folder}",
        ]
        with Server(start, env=environment):
            wait_until(lambda: answers(f"{url}/api/gcs_healthz"))
            wait_until(lambda: answers(f"http://127.0.0.1:{agent_port}/api/local_raylet_healthz"))  # it takes the jobs
            assert "which Ray deletes" in submit("runs/here")
            log = submit(tmp_path / "out")
            uploaded = {
                path.name for path in Path(folder).glob("session_latest/runtime_resources/working_dir_files/*/*")
            }
    assert "models:/submitted/1" in log and "Starting Ray" not in log
    assert uploaded == {"platform", "jobs"}
