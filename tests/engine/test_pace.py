"""The estimate by which work stays in the driver."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from alzray.engine import pace


@pytest.mark.parametrize(
    ("durations_s", "expected_s"),
    [([9, 2, 2, 2], 192), ([9, 0.1, 30, 0.1], 0), ([9, 1, 30, 1, 1], 95), ([9], 0)],
    ids=["steady", "quick but for one import", "slow with one import", "too early"],
)
def test_one_late_import_does_not_throw_the_estimate(durations_s, expected_s, monkeypatch):
    monkeypatch.setattr(pace, "time", SimpleNamespace(perf_counter=iter(np.cumsum(durations_s)).__next__))
    timed = pace.Pace(least_timed_s=3)
    estimates = [timed.seconds_left(done / 100) for done in range(1, len(durations_s) + 1)]
    assert estimates[-1] == pytest.approx(expected_s)


def test_steps_that_import_are_not_counted_however_many_there_are(monkeypatch):
    monkeypatch.setattr(pace, "time", SimpleNamespace(perf_counter=iter(np.cumsum([1, 9, 9, 9, 1, 1, 1])).__next__))
    timed = pace.Pace(least_timed_s=2)
    for done in range(1, 5):
        monkeypatch.setitem(sys.modules, f"late_import_{done}", pace)
        assert timed.seconds_left(done / 100) == 0
    assert [timed.seconds_left(done / 100) for done in (5, 6, 7)] == pytest.approx([0, 0, 93])
