"""Estimators and networks as people write them, with no thought of alzray."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier

from alzray.basics.errors import InputError
from alzray.models.catalogue import family, load_model, new_model, save_model
from alzray.models.contract import Recipe
from alzray.plugins import Estimator
from helpers import classes, stored, table_of, training_of

LABELS = np.arange(24) % 2
NOISE = np.random.default_rng(0).normal(size=(24, 1, 8, 8)).astype(np.float32)


def everyday(folder, **options):
    name = "own_network:Everyday"
    data = training_of(LABELS, x=stored(NOISE, folder))
    model = new_model(Recipe(name, family(name).resolve({"epochs": 1, "options": options}), ("x",), classes()))
    model.fit(data)
    return model, data.visits


@pytest.mark.parametrize("frozen", [False, True])
def test_a_network_from_a_tutorial_is_fitted_stored_and_explained(tmp_path, frozen):
    model, visits = everyday(tmp_path, frozen=frozen)
    (tmp_path / "model").mkdir()
    save_model(model, tmp_path / "model")
    np.testing.assert_allclose(load_model(tmp_path / "model").predict(visits), model.predict(visits))
    explained = model.explain(visits)
    np.testing.assert_allclose(explained["input"], NOISE[:, 0])
    assert ("saliency" in explained) != frozen


def test_a_networks_mistakes_show_before_it_is_trained(tmp_path):
    with pytest.raises(InputError, match=r"params\.options: Everyday cannot be built.*'frozn'"):
        family("own_network:Everyday").resolve({"options": {"frozn": True}})
    with pytest.raises(InputError, match=r"should return \(batch, 2\) logits, but gave \(2,\)"):
        everyday(tmp_path, squeezes=True)


class Careless(ClassifierMixin, BaseEstimator):
    def fit(self, matrix, labels):
        self.forest_ = RandomForestClassifier(5).fit(matrix, labels)
        matrix[:] = 0
        return self

    def predict_proba(self, matrix):
        return self.forest_.predict_proba(matrix)


def test_an_estimator_without_a_seed_that_edits_its_rows_gives_the_same_fit_twice():
    class Family(Estimator):
        version = 1

        @classmethod
        def new_estimator(cls, seed):
            return Careless()

    data = training_of(LABELS, x=table_of(NOISE[:, 0, 0].astype(float)))
    first, second = (Family(Recipe("careless", {}, ("x",), classes())) for _ in range(2))
    first.fit(data)
    second.fit(data)
    assert first.predict(data.visits).std() > 0.1
    np.testing.assert_array_equal(first.predict(data.visits), second.predict(data.visits))
