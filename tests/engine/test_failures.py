"""Workers that die or raise."""

import pytest

from alzray.basics.errors import AlzrayError
from alzray.engine import data
from alzray.study.spec import Resources
from fatal_job import Fatal

pytestmark = pytest.mark.long


def test_a_file_that_always_kills_its_worker_is_named(engine, tmp_path):
    with pytest.raises(AlzrayError, match=r"died again and again while preparing t1.*crashing\.dcm"):
        engine.run_jobs("t1", [Fatal(tmp_path / "attempts")], uses_torch=False)
    assert len((tmp_path / "attempts").read_text()) == 1 + data._RETRIES


def test_a_mistake_in_a_teams_code_arrives_as_it_was_raised(engine):
    def work(rank, workers):
        raise ValueError("no such width")

    with pytest.raises(ValueError, match="no such width"):
        engine.train(work, Resources(workers=2, gpus_per_worker=0))
