"""Faults on one machine. After each, the same command ends as an undisturbed run does."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from fault_study import assert_same_predictions, each_model_once, finished_records, versions_in, write_study
from helpers import answers, command, wait_until
from processes import family_of, is_running, titled


class Run:
    def __init__(self, folder, disk, undisturbed, name="faults"):
        self.study, self.out, self.home = write_study(folder, name), disk / f"out-{folder.name}", disk / "home"
        self.name, self.log, self.undisturbed = name, folder / "log", undisturbed
        self.environment = os.environ | {"ALZRAY_HOME": str(self.home)}
        self.records = {}

    def start(self):
        with self.log.open("w") as log:
            arguments = [sys.executable, "-m", "alzray", "run", self.study, "--out", self.out]
            arguments = ["env", "--default-signal", *arguments]  # a test in the background inherits a deaf SIGINT
            self.driver = subprocess.Popen(arguments, env=self.environment, stdout=log, stderr=log, process_group=0)
        return self.driver

    def wait_for(self, stage):
        has_begun = {
            "inputs": lambda: any(self.home.glob("cache/*/*/[!.]*")),
            "search": lambda: any(self.out.glob("work/trials/[!.]*.npz")),
            "fit": lambda: any(self.out.glob("work/live/[!.]*.json")),
            "evaluate": lambda: "Training networks: done" in self.log.read_text(),
            "register": lambda: len(list(self.home.glob("artifacts/*/*/artifacts/model-*"))) >= 2,
            "report": lambda: any(self.out.glob("figures/*")),
        }[stage]
        wait_until(lambda: has_begun() or self.driver.poll() is not None)
        assert self.driver.poll() is None, f"ended before {stage}: {self.log.read_text()}"

    def ended(self):
        status = self.driver.wait(300)
        self.records = finished_records(self.out) | self.records
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
        return status

    def assert_ends_well(self):
        assert self.ended() == 0, self.log.read_text()
        assert_same_predictions(self.out / "predictions.csv", self.undisturbed)
        assert finished_records(self.out) == self.records
        store = self.environment.get("MLFLOW_TRACKING_URI", f"sqlite:///{self.home}/mlflow.db")
        assert versions_in(store, self.name) == each_model_once(self.name)


@pytest.fixture
def run(tmp_path, undisturbed):
    return Run(tmp_path, tmp_path, undisturbed)


def test_the_driver_is_killed_at_each_stage(run):
    processes = []
    for stage in ("inputs", "search", "fit", "evaluate", "register", "report"):
        run.start()
        run.wait_for(stage)
        processes += family_of(run.driver)
        run.driver.kill()
        assert run.ended() == -signal.SIGKILL
    run.start()
    run.assert_ends_well()
    wait_until(lambda: not any(map(is_running, processes)))  # Ray's agents take a minute to notice


def test_ctrl_c_and_a_time_limit_leave_no_process_behind(run):
    for stage, how in (("inputs", signal.SIGINT), ("search", signal.SIGTERM), ("fit", signal.SIGINT)):
        run.start()
        run.wait_for(stage)
        processes = family_of(run.driver)
        os.killpg(run.driver.pid, how)
        assert run.ended() == 130
        wait_until(lambda: not any(map(is_running, processes)), 10)  # noqa: B023
    run.start()
    run.assert_ends_well()


def test_a_worker_of_data_tune_and_train_is_killed(run):
    run.start()
    for stage, title in (("inputs", "MapBatches"), ("search", "ray::_Worker"), ("fit", "RayTrainWorker")):
        run.wait_for(stage)
        while not (workers := titled(title, run.driver)):
            assert run.driver.poll() is None
        workers[0].kill()
    run.assert_ends_well()


def test_the_disk_fills_up(tmp_path, undisturbed):
    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", disk], check=True)
    try:
        run = Run(tmp_path, disk, undisturbed)
        for stage in ("inputs", "search", "fit", "register"):
            run.start()
            run.wait_for(stage)
            while run.driver.poll() is None:  # also takes the room that the run frees
                with suppress(OSError), (disk / "ballast").open("ab") as ballast:
                    ballast.write(bytes(2**26 if ballast.tell() < 2**26 else 2**22))
                time.sleep(0.01)
            assert run.ended() == 1
            assert "same command" in (last := run.log.read_text().splitlines()[-1])
            assert "No space left" in last
            (disk / "ballast").unlink()
        run.start()
        run.assert_ends_well()
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_mlflow_is_down_for_a_minute(tmp_path, undisturbed, mlflow_server):
    run = Run(tmp_path, tmp_path, undisturbed, "outage")
    run.environment["MLFLOW_TRACKING_URI"] = mlflow_server.url
    run.start()
    run.wait_for("search")
    mlflow_server.kill()
    time.sleep(60)
    assert any(run.out.glob("work/fits/*/model/weights.safetensors"))  # the fits did not wait
    mlflow_server.start()
    wait_until(lambda: answers(f"{mlflow_server.url}/health"))
    run.assert_ends_well()


def test_two_runs_share_a_cache_and_a_store_but_not_a_folder(tmp_path, undisturbed):
    runs = [Run(tmp_path / name, tmp_path, undisturbed) for name in ("first", "second")]
    for run in runs:
        run.start()
    runs[0].wait_for("inputs")
    assert "another run is writing" in command("run", runs[0].study, "--out", runs[0].out, status=2)
    for run in runs:
        run.assert_ends_well()
    damaged = next(runs[0].home.glob("cache/sonified/*/*/main.npy"))
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:-64] + bytes(64))
    runs[0].start()
    runs[0].assert_ends_well()
    assert damaged.read_bytes() == whole
