"""The demo's path, from raw scans to a registered network, where Ray counts GPUs that are not there."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from alzray.basics.device import gpu_problem
from alzray.commands.demo import write_cohort

pytestmark = [pytest.mark.long, pytest.mark.skipif(not gpu_problem(), reason="this machine's GPUs are real")]
SMALL = {
    "models.table": None,
    "models.speech": None,
    "models.fused": None,
    "models.brain.params.epochs": 2,
    "models.brain.params.precision": "float32",
    "controls.baselines": False,
    "evaluation": {"test": {"fraction": 0.3}, "inner_folds": 2},
}
# Skipping the trial of the GPUs leaves Ray to place every worker on one. The workers then compute on their CPUs.
RUN = """
import json, os, sys
import alzray, alzray.engine.gpus, alzray.engine.train as train
study, out, changes, is_believed = json.loads(sys.argv[1])
if is_believed:
    alzray.engine.gpus.with_tried_gpus = lambda capacity: capacity
on_teams = train.run_on_teams
def told(fits, data, team, teams, storage):
    print(team.workers, "of", team.per_worker, "times", teams)
    on_teams(fits, data, team, teams, storage)
train.run_on_teams = told
print(alzray.run(study, out, changes).models["best"])
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpus")
    study = write_cohort(folder, subjects=6)

    def on(gpus, cpus, is_believed, **changes):
        out = folder / f"{gpus}-gpus-{cpus}-cpus"
        arguments = json.dumps([str(study), str(out), SMALL | changes, is_believed])
        environment = os.environ | {"RAY_OVERRIDE_RESOURCES": json.dumps({"GPU": gpus, "CPU": cpus})}
        done = subprocess.run(
            [sys.executable, "-c", RUN, arguments], env=environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0 and "models:/demo-synthetic/" in done.stdout, done.stderr
        return done.stdout + done.stderr, pd.read_csv(out / "oof.csv")["p_AD"].tolist()

    return on


@pytest.fixture(scope="module")
def on_many(run):
    """The first to run, so it prepares the scans."""
    return run(64, 4, is_believed=True, resources={"workers": 2})


def test_sixty_four_gpus_prepare_the_scans_and_form_teams(on_many):
    assert "Preparing t1: done" in on_many[0] and "2 of {'CPU': 1, 'GPU': 1.0} times 2" in on_many[0]


def test_two_gpus_run_fits_side_by_side_and_learn_the_same(run, on_many):
    log, probabilities = run(2, 2, is_believed=True)
    assert "1 of {'CPU': 1, 'GPU': 1.0} times 2" in log
    assert probabilities == pytest.approx(on_many[1], abs=0.01)


def test_a_gpu_that_torch_cannot_use_is_named_and_the_cpus_learn_the_same(run, on_many):
    log, probabilities = run(1, 2, is_believed=False, resources={"workers": 2})
    assert "Ray counts 1 GPU that torch cannot use" in log and "2 of {'CPU': 1} times 1" in log
    assert probabilities == pytest.approx(on_many[1], abs=0.01)


def test_small_networks_share_a_gpu_and_learn_the_same(run, on_many):
    log, probabilities = run(1, 3, is_believed=True)
    assert "1 of {'CPU': 1, 'GPU': 0.3333} times 3" in log
    assert probabilities == pytest.approx(on_many[1], abs=0.01)
