"""The command as a process: what it listens on and takes, and what a time limit does."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

import alzray
from alzray.registry.store import open_client
from fault_study import assert_same_predictions, finished_records, write_study
from helpers import command, free_port, people, study_of, wait_until
from processes import family_of, is_running, titled


def listening(processes):
    hosts = set()
    for process in processes:
        with suppress(psutil.Error):
            sockets = process.net_connections()
            hosts |= {found.laddr.ip.removeprefix("::ffff:") for found in sockets if found.status == "LISTEN"}
    return hosts


def statuses_of(study):
    client = open_client()
    runs = client.search_runs([client.get_experiment_by_name(study).experiment_id])
    return {run.info.run_name: run.info.status for run in runs}


@pytest.mark.long
def test_a_run_stays_on_loopback_and_resumes_after_a_time_limit(engine, tmp_path):
    study, out, user = write_study(tmp_path), tmp_path / "out", tmp_path / "user"
    user.mkdir()
    environment = {k: v for k, v in os.environ.items() if k != "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"}
    environment["HOME"] = str(user)
    arguments = [sys.executable, "-m", "alzray", "run", study, "--out", out]
    driver = subprocess.Popen(arguments, env=environment, stderr=(log := tmp_path / "log").open("w"))
    wait_until(lambda: any(out.glob("work/live/*.json")), 240)
    processes = family_of(driver)
    assert listening(processes) == {"127.0.0.1"}
    # Ray's usage module calls the cloud metadata address unless this file is in its HOME.
    home = titled("dashboard.py", driver)[0].environ()["HOME"]
    assert os.path.isfile(f"{home}/ray_bootstrap_config.yaml") and not list(user.glob("*ray*"))
    assert os.stat(home).st_mode & 0o077 == 0  # Ray's temporary folder is inside it
    driver.send_signal(signal.SIGTERM)
    assert driver.wait(60) == 130
    assert "Finished work is kept" in log.read_text() and not re.search("Traceback|PC: @|Aborted", log.read_text())
    statuses = statuses_of("faults")
    assert statuses["faults"] == "KILLED" and "RUNNING" not in statuses.values()
    wait_until(lambda: not any(map(is_running, processes)), 90)
    finished = finished_records(out)
    assert "Report:" in command("run", study, "--out", out, env=environment)
    assert statuses_of("faults")["faults"] == "FINISHED"
    assert finished and finished.items() <= finished_records(out).items()
    undisturbed = alzray.run(study, tmp_path / "undisturbed")
    assert_same_predictions(out / "predictions.csv", undisturbed.folder / "predictions.csv")
    assert undisturbed.models["best"] == "models:/faults/1"


def test_a_short_searchs_workers_end_with_a_driver_that_is_killed(tmp_path):
    searched = {"m": {"family": "auto", "inputs": ["clinical"], "trials": 40}}
    study = tmp_path / "study.yaml"
    study.write_text(json.dumps(study_of(people(), tmp_path, models=searched), default=str))
    driver = subprocess.Popen([sys.executable, "-m", "alzray", "run", study, "--out", tmp_path / "out"])
    wait_until(lambda: any(tmp_path.glob("out/work/trials/[!.]*")), 60)
    workers = titled("loky", driver)
    driver.kill()
    assert driver.wait() == -signal.SIGKILL and workers
    wait_until(lambda: not any(map(is_running, workers)), 10)


@pytest.mark.long
def test_a_slurm_allocation_limits_the_cpus(tmp_path):
    arguments = ["run", write_study(tmp_path), "--out", tmp_path / "out"]
    assert "at most 1 CPUs" in command(*arguments, status=2, env=os.environ | {"SLURM_CPUS_ON_NODE": "1"})


def test_a_cluster_that_does_not_answer_is_an_error_and_no_hang(tmp_path):
    arguments = ["run", write_study(tmp_path), "--out", tmp_path / "out"]
    dead = {"RAY_ADDRESS": f"127.0.0.1:{free_port()}"}
    assert "cannot be joined" in command(*arguments, status=2, env=os.environ | dead)
