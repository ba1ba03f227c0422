"""The command as a process: what it listens on, and what killing it or its workers does."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import psutil
import pytest

import alzray
from alzray.text import format_yaml
from helpers import command, people, study_of, wait_until, with_pictures


@pytest.fixture
def study(tmp_path):
    models = {
        "table": {"family": "logistic", "inputs": ["clinical"], "trials": 6},
        "own": {"family": "own_network:Small", "inputs": ["picture"], "params": {"epochs": 100}},
        "fused": {"family": "stack", "members": ["table", "own"]},
    }
    given = study_of(
        with_pictures(people(30, visits=1), tmp_path),
        tmp_path,
        name="faults",
        models=models,
        evaluation={"inner_folds": 2},
    )
    given["inputs"]["picture"] = {"kind": "image", "column": "picture"}
    (tmp_path / "study.yaml").write_text(format_yaml(given))
    return tmp_path / "study.yaml"


def family_of(driver):
    return [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]


def listening(processes):
    hosts = set()
    for process in processes:
        with suppress(psutil.Error):
            hosts |= {
                found.laddr.ip.removeprefix("::ffff:")
                for found in process.net_connections()
                if found.status == "LISTEN"
            }
    return hosts


def is_running(process):
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_a_run_stays_on_loopback_and_survives_being_killed(engine, study, tmp_path):
    out, user = tmp_path / "out", tmp_path / "user"
    user.mkdir()
    environment = {k: v for k, v in os.environ.items() if k != "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"} | {
        "HOME": str(user)
    }

    def start():
        return subprocess.Popen(
            [sys.executable, "-m", "alzray", "run", study, "--out", out], env=environment, start_new_session=True
        )

    def stop(driver, how):
        processes = family_of(driver)
        for process in processes if how == signal.SIGKILL else processes[:1]:  # as when the machine fails
            with suppress(psutil.NoSuchProcess):
                process.send_signal(how)
        assert driver.wait(60) != 0
        wait_until(lambda: not any(map(is_running, processes)), 90)

    driver = start()
    wait_until(lambda: any(out.glob("work/trials/*.npz")))
    stop(driver, signal.SIGKILL)
    driver = start()
    wait_until(lambda: any(out.glob("work/live/*.json")))
    processes = family_of(driver)
    assert listening(processes) == {"127.0.0.1"}
    # Ray's usage module calls the cloud metadata address unless this file is in its HOME.
    (dashboard, *_) = (p for p in processes if any(part.endswith("dashboard.py") for part in p.cmdline()))
    assert os.path.isfile(dashboard.environ()["HOME"] + "/ray_bootstrap_config.yaml") and not list(user.glob("*ray*"))
    next(p for p in processes if "RayTrainWorker" in " ".join(p.cmdline())).kill()
    wait_until(
        lambda: (
            len(list(out.glob("work/fits/*/model/weights.safetensors")) + list(out.glob("work/fits/*/facts.json"))) >= 5
        )
    )
    stop(driver, signal.SIGTERM)
    finished = {file: file.stat().st_mtime_ns for file in out.glob("work/*/[!.]*") if file.parent.name != "live"}
    assert "Report:" in command("run", study, "--out", out, env=environment)
    assert all(file.stat().st_mtime_ns == time for file, time in finished.items())
    undisturbed = alzray.run(study, tmp_path / "undisturbed")
    pd.testing.assert_frame_equal(
        pd.read_csv(out / "predictions.csv"), pd.read_csv(undisturbed.folder / "predictions.csv"), atol=1e-5
    )
    assert undisturbed.models["best"] == "models:/faults/1"
