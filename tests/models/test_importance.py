import numpy as np
import pytest

from alzray.models.catalogue import family, new_model
from alzray.models.contract import Recipe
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


def test_neighbours_do_not_rely_on_noise():
    rows = np.random.default_rng(0).normal(size=(300, 6))
    data = training_of(rows[:, 0], table=table_of(rows))
    signal, *noise = effects(fitted("knn", data, {}, NUMBER), data.visits)["importance"].values()
    assert signal > 3 * max(noise)


def test_a_rare_column_among_many_is_found():
    rows = np.random.default_rng(0).normal(size=(200, 900))
    rows[:, 7] = np.arange(200) % 4 == 0
    data = training_of(10 * rows[:, 7], table=table_of(rows))
    found = effects(fitted("ridge", data, {}, NUMBER), data.visits)["importance"]
    assert max(found, key=found.get) == "x7"


def test_two_inputs_keep_their_columns_of_one_name_apart():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    data = training_of(3 * rows[:, 0] - rows[:, 1], story=table_of(rows[:, :1]), picture=table_of(rows[:, 1:]))
    model = new_model(Recipe("ridge", family("ridge", NUMBER).resolve({}), ("story", "picture"), NUMBER))
    model.fit(data)
    found = effects(model, data.visits)
    for measure in ("coefficient", "direction"):
        assert found[measure]["story.x0"] > 0 > found[measure]["picture.x0"]
