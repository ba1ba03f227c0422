import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import ray.train

from alzray.engine import train
from alzray.engine.train import _while_it_gains
from alzray.store import s3
from alzray.store.place import Place


def test_a_group_that_has_used_up_its_restarts_is_replaced_only_if_it_finished_a_fit():
    done = []

    def run_group():
        if len(done) < 3:
            done.append("a fit")
        raise ray.train.WorkerGroupError("a worker died", {})

    with pytest.raises(ray.train.TrainingFailedError):
        _while_it_gains(run_group, lambda: len(done))
    assert len(done) == 3


def test_following_many_fits_on_s3_takes_one_listing_a_look(monkeypatch):
    listings, reports = [], []

    def until_three_looks(*arguments):
        deadline = time.monotonic() + 30
        while len(reports) < 3 and time.monotonic() < deadline:
            time.sleep(0.01)

    monkeypatch.setattr(s3, "names", lambda key: listings.append(key) or ["0.zip", "7.zip", "another.zip"])
    monkeypatch.setattr(s3, "_file_system", lambda: pytest.fail("S3 was asked about a single fit"))
    monkeypatch.setattr(train, "progress", lambda title, total: nullcontext(reports.append))
    monkeypatch.setattr(train, "run_fits", until_three_looks)
    monkeypatch.setattr(train, "_LOOK_EVERY_S", 0.02)
    work = Place.of("s3://lab/run/work")
    train.run_on_teams([SimpleNamespace(key=str(number), work=work) for number in range(500)], None, None, 4, work)
    assert reports[:3] == [2, 2, 2]
    assert len(listings) <= len(reports) + 1
