"""Where alzray rests on Ray's or MLflow's private parts, it is pinned, and it fails closed."""

import importlib.metadata
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from alzray.basics.errors import AlzrayError
from alzray.basics.text import format_yaml
from alzray.engine import internals
from alzray.registry import serving
from helpers import command, people, study_of

FAILING_ESTIMATOR = """
import os
from sklearn.naive_bayes import GaussianNB

class Failing(GaussianNB):
    def fit(self, rows, labels, sample_weight=None):
        if "RAY_RAYLET_PID" in os.environ:
            print("the worker's last words", flush=True)
            raise RuntimeError("a fault of the machine")
        return super().fit(rows, labels)
"""


@pytest.mark.parametrize(("library", "tested"), [("ray", internals.TESTED_RAY), ("mlflow", serving.TESTED_MLFLOW)])
def test_the_pin_allows_only_the_tested_minor_version(library, tested):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (pin,) = (line for line in project["dependencies"] if line.startswith(library))
    major, minor = tested.split(".")
    assert pin.endswith(f">={tested},<{major}.{int(minor) + 1}")
    assert importlib.metadata.version(library).startswith(f"{tested}.")


def test_ray_is_not_started_if_its_switch_is_gone_or_does_nothing(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ray.util.get_node_ip_address", lambda: "192.0.2.7")
        with pytest.raises(AlzrayError, match=r"it would listen on 192\.0\.2\.7"), internals.on_loopback_only():
            pytest.fail("Ray would have been started")
    monkeypatch.delattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER")
    with pytest.raises(AlzrayError, match=r"it has no .*ENABLE_RAY_CLUSTER"), internals.on_loopback_only():
        pytest.fail("Ray would have been started")


def test_only_our_own_ray_loses_its_cleaner(monkeypatch):
    from ray.train.v2.api import data_parallel_trainer as trainer

    cleaner = trainer.PlacementGroupCleanerCallback
    for is_embedded in ("", "1"):
        monkeypatch.setenv(internals.IS_EMBEDDED, is_embedded)
        with internals.without_waiting_for_a_dashboard():
            assert (trainer.PlacementGroupCleanerCallback is cleaner) == (not is_embedded)


def test_a_model_takes_itself_for_served_unless_every_sign_says_otherwise():
    """In a process of its own, since a scoring server that is once imported stays so."""
    script = """
import os, sys, mlflow, mlflow.pyfunc
from unittest import mock
from alzray.registry.serving import may_be_served, read_csv_requests_as_text
assert not may_be_served()
signs = [
    mock.patch.dict(os.environ, _MLFLOW_IS_IN_SERVING_ENVIRONMENT="true"),
    mock.patch("mlflow.__version__", "3.190.0"),
    mock.patch("mlflow.environment_variables._MLFLOW_IS_IN_SERVING_ENVIRONMENT", None),
    mock.patch.dict(sys.modules, {"mlflow.pyfunc.scoring_server": object()}),
]
for sign in signs:
    with sign:
        assert may_be_served()
with signs[-1]:
    read_csv_requests_as_text()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "cannot keep the ids in CSV requests" in done.stderr.splitlines()[-1], done.stderr


@pytest.mark.long
def test_a_failed_run_keeps_rays_logs_and_verbose_shows_them(tmp_path):
    (tmp_path / "failing.py").write_text(FAILING_ESTIMATOR)
    (tmp_path / "space.yaml").write_text("var_smoothing: {log: [0.001, 0.1]}")
    models = {"own": {"family": "failing:Failing", "inputs": ["clinical"], "trials": 1, "space": "space.yaml"}}
    study = study_of(people(), tmp_path, name="failing", models=models, evaluation={"inner_folds": 2})
    (tmp_path / "study.yaml").write_text(format_yaml(study))
    arguments = [sys.executable, "-m", "alzray", "run", tmp_path / "study.yaml", "--out", tmp_path / "out", "--verbose"]
    arguments.append("--dashboard")  # or so short a search would not start Ray
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=300)
    (logs,) = (tmp_path / "out/ray").glob("logs-*")
    assert done.returncode == 1 and f"Ray's logs are kept in {logs}" in done.stderr, done.stderr
    assert "the worker's last words" in done.stdout + done.stderr
    assert any("the worker's last words" in file.read_text() for file in logs.rglob("worker-*.out"))
    assert os.stat(logs).st_mode & 0o077 == 0


def test_verbose_shows_where_an_error_arose(tmp_path):
    assert "no such file" in command("check", tmp_path / "absent.yaml", status=2)
    for arguments in (["--verbose", "check", "absent.yaml"], ["check", "absent.yaml", "--verbose"]):
        done = subprocess.run([sys.executable, "-m", "alzray", *arguments], capture_output=True, text=True)
        assert done.returncode == 2 and "Traceback" in done.stderr
