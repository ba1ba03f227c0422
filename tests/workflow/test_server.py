"""A study, a promotion and a prediction against an MLflow server that keeps the models itself."""

import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import mlflow
import psutil
import pytest

import alzray
from alzray.basics.errors import InputError
from helpers import people, study_of


@pytest.fixture
def server(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
    options = ["--backend-store-uri", f"sqlite:///{tmp_path}/server.db", "--artifacts-destination", tmp_path / "kept"]
    listening = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    with psutil.Popen(
        [sys.executable, "-m", "mlflow", "server", *options, *listening], stderr=subprocess.DEVNULL
    ) as own:
        try:
            address = f"http://127.0.0.1:{port}"
            for _ in range(240):
                with suppress(OSError):
                    urllib.request.urlopen(f"{address}/health")
                    break
                time.sleep(0.5)
            monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
            yield mlflow.MlflowClient(address, address)
        finally:
            for process in [*own.children(recursive=True), own]:
                process.kill()


@pytest.mark.long
def test_a_study_on_a_server_says_what_each_run_and_model_is(server, tmp_path):
    frame = people(effect=2.5)
    study = study_of(frame, tmp_path, name="remote")
    study["filter"] = {"ID": sorted(set(frame["id"]))[:-2]}
    study["inputs"]["other"] = {"kind": "table", "columns": ["age"]}
    study["models"]["searched"] = {"family": "auto", "inputs": ["other"], "trials": 2}
    result = alzray.run(study, tmp_path / "out")

    runs = server.search_runs([server.get_experiment_by_name("remote").experiment_id])
    assert {run.info.run_name for run in runs[:3]} == {"table", "searched", "best"}
    trials = [run for run in runs if "state" in run.data.tags]
    assert len(trials) == 8 and all(run.data.tags["model"] == "searched" for run in trials)
    assert 4 <= sum(run.data.tags.get("chosen") == "true" for run in trials) < 8
    for run in trials:
        assert "error" not in run.data.tags
        assert (run.info.end_time - run.info.start_time) / 1000 == pytest.approx(run.data.metrics["seconds"], abs=0.002)
    assert next(run for run in runs if run.info.run_name == "remote").data.tags["report"] == str(result.report)
    card = server.get_model_version("remote", "1").description
    assert "logistic regression" in card and "marker, noise and sex" in card and "searched" not in card
    assert "ID was among those chosen" in card and "person0" not in card

    with pytest.raises(InputError, match=r"promoted yet.*@challenger"):
        alzray.predict("models:/remote@champion", frame)
    assert alzray.promote("remote", 1).promoted
    assert (alzray.predict("models:/remote@champion", frame)["predicted"] == frame["dx"]).mean() > 0.8
    signature = mlflow.models.Model.load(str(next((tmp_path / "kept").rglob("MLmodel")))).signature
    assert signature.inputs.optional_input_names() == ["id"]
    assert not any(b"person0" in file.read_bytes() for file in (tmp_path / "kept").rglob("*.json"))
