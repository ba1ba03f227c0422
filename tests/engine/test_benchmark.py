from dataclasses import replace

import numpy as np
import pytest

from alzray.commands.benchmark import compared
from alzray.sizing.measuring import measure
from alzray.sizing.paths import training_path
from helpers import command


def test_a_gpu_that_disagrees_with_the_cpu_is_named(tmp_path):
    on_cpu, again = (measure(training_path(tmp_path, side=32)) for _ in range(2))
    assert on_cpu.per_second > 0
    wrong = replace(again, title=f"{again.title}, wrong", numbers=again.numbers[::-1], busy_share=0.5)
    broken = replace(again, title=f"{again.title}, broken", numbers=again.numbers * np.nan)
    table, disagreeing = compared([on_cpu], [again, wrong, broken])
    assert disagreeing == [wrong.title, broken.title]
    assert table["GPU busy"].tolist() == ["not used", "50%", "not used"]


@pytest.mark.long
def test_the_command_times_every_path():
    printed = command("benchmark")
    assert all(path in printed for path in ("mri", "hippocampus", "regions", "grey_matter", "sonification", "ResNet"))
