import numpy as np
import pytest

from alzray.models.importance import effects
from families import fitted
from helpers import NUMBER, table_of, training_of


def effects_of(name, params):
    rows = np.random.default_rng(0).uniform(-1, 1, (60, 4))
    data = training_of(30 * rows[:, 0] - 20 * rows[:, 1] + 30 * rows[:, 2] ** 2, table=table_of(rows))
    return rows, effects(fitted(name, data, params, NUMBER), data.visits)


def test_a_column_goes_up_or_down_or_both_ways():
    _, found = effects_of("svm", {"C": 30})
    assert found["direction"]["x0"] > 0.9 and found["direction"]["x1"] < -0.9 and abs(found["direction"]["x2"]) < 0.3
    assert min(found["importance"], key=found["importance"].get) == "x3" and found["coefficient"] == {}


def test_a_coefficient_is_in_the_labels_unit_per_standard_deviation():
    rows, found = effects_of("ridge", {"alpha": 0.01})
    assert [found["coefficient"][name] for name in ("x0", "x1")] == pytest.approx(
        rows.std(axis=0)[:2] * [30, -20], rel=0.15
    )
