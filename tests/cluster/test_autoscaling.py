"""A head without CPUs whose autoscaler starts nodes on this machine, as with cluster.yaml."""

import json
import os
import secrets
import sys
import tempfile
from pathlib import Path

from fault_study import assert_same_predictions, write_study
from helpers import command, wait_until
from processes import Server


def test_a_study_starts_the_nodes_that_it_needs_and_no_more_than_it_may(tmp_path, undisturbed):
    config = {
        "cluster_name": "test",
        "max_workers": 2,
        "provider": {
            "type": "fake_multinode",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "auth": {},
        "file_mounts": {},
        "idle_timeout_minutes": 5,
        **{f"{when}_commands": [] for when in ("initialization", "setup", "head_setup", "worker_setup")},
        **{key: [] for key in ("cluster_synced_files", "head_start_ray_commands", "worker_start_ray_commands")},
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": {"CPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 2},
        },
    }
    (file := tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    environment = os.environ | {
        "HOME": str(tmp_path),
        "ALZRAY_HOME": str(tmp_path / "home"),
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    address = {"RAY_ADDRESS": "127.0.0.1:6379"}  # the test provider knows no other port
    autoscaler = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "0", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    job = ["run", write_study(tmp_path), "--out", tmp_path / "out"]
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        start = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--num-cpus=0"]
        start += ["--include-dashboard=false", f"--autoscaling-config={file}"]
        with Server(start, env=environment | autoscaler | address | {"TMPDIR": folder}):
            wait_until(lambda: any(Path(folder).glob("ray/ray_current_cluster")))
            refusal = command(*job, "--set", "resources.workers=3", status=2, env=environment | address)
            assert "Waiting for the cluster" in refusal and "at most 2 CPUs" in refusal
            declared = {"ALZRAY_NODES": "{count: 1, cpus: 1}"}
            assert "at most 1 CPUs" in command(*job, status=2, env=environment | address | declared)
            command(*job, env=environment | address)
    assert_same_predictions(tmp_path / "out/predictions.csv", undisturbed)
