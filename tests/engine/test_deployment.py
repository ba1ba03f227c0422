"""The deployment files, against their formats' own validators."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from alzray.basics.text import read_yaml

CHECKOUT = Path(__file__).parents[2]


def test_the_cluster_file_fits_rays_schema_and_opens_no_port():
    from ray.autoscaler._private.util import prepare_config, validate_config

    validate_config(config := prepare_config(read_yaml(CHECKOUT / "cluster.yaml")))
    assert not config["head_setup_commands"] + config["worker_setup_commands"]
    assert config["provider"]["use_internal_ips"]
    assert all(node["node_config"]["SecurityGroupIds"] for node in config["available_node_types"].values())


def test_the_rayjobs_pods_fit_the_kubernetes_schema_and_are_not_root():
    from kubernetes_validate import validate

    cluster = read_yaml(CHECKOUT / "deploy/rayjob.yaml")["spec"]["rayClusterSpec"]
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        validate({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "node"}} | group["template"], "1.32", True)
        assert group["template"]["spec"]["securityContext"]["runAsNonRoot"]


def test_compose_publishes_on_loopback_only_and_needs_its_secrets():
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if not shutil.which(program[0]) or subprocess.run([*program, "version"], capture_output=True).returncode:
        pytest.skip("needs Docker Compose")

    def resolved(**variables):
        arguments = [*program, "-f", CHECKOUT / "docker/compose.yaml", "config", "--format", "json"]
        return subprocess.run(arguments, env={"PATH": os.environ["PATH"]} | variables, capture_output=True)

    services = json.loads(resolved(DATA="/data", RAY_AUTH_TOKEN="a", POSTGRES_PASSWORD="b").stdout)["services"]
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", [])] == ["127.0.0.1"] * 2
    assert b"RAY_AUTH_TOKEN" in resolved(DATA="/data", POSTGRES_PASSWORD="b").stderr
