import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from alzray.audio.whisper_weights import recogniser_folder
from alzray.basics.device import gpu_problem
from alzray.commands.benchmark import compared
from alzray.sizing.measuring import measure
from alzray.sizing.paths import recognition_path, training_path
from helpers import require_hub_model


def test_a_gpu_that_disagrees_with_the_cpu_is_named(tmp_path):
    on_cpu, again = (measure(training_path(tmp_path, side=32)) for _ in range(2))
    assert on_cpu.per_second > 0
    wrong = replace(again, title=f"{again.title}, wrong", numbers=again.numbers[::-1], busy_share=0.5, is_on_gpu=True)
    broken = replace(again, title=f"{again.title}, broken", numbers=again.numbers * np.nan, is_on_gpu=True)
    table, disagreeing = compared([on_cpu], [again, wrong, broken])
    assert disagreeing == [wrong.title, broken.title]
    assert table["GPU busy"].tolist() == ["not used", "50%", "unknown"]


@pytest.mark.long
@pytest.mark.skipif(not gpu_problem(), reason="this machine's GPUs are real")
def test_the_command_times_every_path_on_a_core_and_on_a_logical_gpu():
    believing = "import alzray.engine.gpus as g, alzray.cli.main as m; g.with_tried_gpus = lambda own: own; m.main()"
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"GPU": 1}'}
    done = subprocess.run(
        [sys.executable, "-c", believing, "benchmark"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 1 and "nothing was checked on it" in done.stderr
    assert all(
        path in done.stdout for path in ("mri", "hippocampus", "regions", "grey_matter", "sonification", "ResNet")
    )
    assert done.stdout.count("not used") == 7


def test_recognition_is_timed_on_as_many_tokens_as_fluent_speech_has():
    require_hub_model("openai/whisper-tiny")
    path = recognition_path(recogniser_folder("openai/whisper-tiny"))
    assert [len(window.sequences_ids[0]) for window in path.work()] == [100] * path.count
    assert path.check().shape == (1, 1500, 384)
