"""An estimator's own params mean what its library says, or are refused."""

import numpy as np
import pytest

from alzray import InputError
from alzray.models.catalogue import family, new_model
from families import TEST, fitted
from helpers import classes, table_of, training_of


def cohort_of(columns):
    labels = np.arange(90) % 2
    numbers = np.random.default_rng(0).normal(size=(90, columns))
    numbers[:, 0] += 3 * labels
    return training_of(labels, table=table_of(numbers))


def test_a_lasso_on_a_wide_input_keeps_few_columns():
    data = cohort_of(1100)
    weights = fitted("logistic", data, {"l1_ratio": 1}).coefficients(data.visits)
    assert 1 <= np.count_nonzero(list(weights.values())) < 10


def test_another_distance_is_measured_on_the_columns_themselves():
    data = cohort_of(1100)
    assert fitted("knn", data, {"p": 1}).estimator.n_features_in_ == 1100
    assert fitted("knn", data).estimator.n_features_in_ < 90


def test_neighbours_by_a_tree_can_be_loaded_again(tmp_path):
    data = cohort_of(4)
    model = fitted("knn", data, {"algorithm": "kd_tree"})
    model.save(tmp_path)
    loaded = new_model(model.recipe)
    loaded.load(tmp_path)
    np.testing.assert_allclose(loaded.predict(data.visits.take(TEST)), model.predict(data.visits.take(TEST)))


@pytest.mark.parametrize(
    ("name", "key", "value"), [("svm", "decision_function_shape", "ovo"), ("voting", "voting", "hard")]
)
def test_params_that_leave_no_score_for_each_class_are_refused(name, key, value):
    with pytest.raises(InputError, match=f"params.{key}: {value}"):
        family(name, classes(3)).resolve({key: value})
