"""What a plugin's author gets wrong or leaves out is named, and never gives a silent answer."""

import json

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.semi_supervised import LabelSpreading

from alzray.inputs.cache import Cache
from alzray.inputs.prepare import prepare
from alzray.models.catalogue import new_model
from alzray.models.contract import Recipe
from alzray.plugins import MAIN, Estimator, FileInput, Form, InputError, Output
from alzray.plugins.networks import Network
from alzray.store.place import Place
from alzray.tables.table import Table
from helpers import classes, stored, training_of


def prepared_from(returned, folder, form=Form.VECTOR):
    class Kind(FileInput):
        version = 1

        def parts(self):
            return {MAIN: form}

        def compute(self, raw):
            return returned

    (folder / "a.txt").write_text("anything")
    table = Table.of_columns("t", ["file"], [["a.txt"]], ["a"], folder)
    return prepare({"x": Kind(kind="mine", column="file")}, table, Cache(Place(folder / "cache")))


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (np.ones((1, 2)), r"must return `Output\("),
        (Output({"other": np.ones((1, 2))}), r"must return `Output\("),
        (Output({MAIN: [[1, 2]]}), "as a NumPy array of numbers"),
        (Output({MAIN: np.ones(2)}), r"the shape \(2,\), but a vector has \(samples, values\)"),
        (Output({MAIN: np.ones((1, 2))}, {"names": ["a", "b", "c"]}), "3 names for 2 values"),
        (Output({MAIN: np.ones((1, 2))}, {"count": np.int64(1)}), "not plain Python values"),
    ],
)
def test_a_mistake_in_what_compute_returns_is_named(tmp_path, returned, message):
    with pytest.raises(InputError, match=f"the input kind 'mine' has a mistake.*{message}"):
        prepared_from(returned, tmp_path)


@pytest.mark.parametrize(
    ("values", "form", "is_usable"),
    [
        ([[1, np.nan]], Form.VECTOR, True),
        ([[np.nan, np.nan]], Form.VECTOR, False),
        ([[1, np.inf]], Form.VECTOR, False),
        ([[[1, np.nan]]], Form.PICTURE, False),
    ],
)
def test_only_a_vector_may_have_gaps(tmp_path, values, form, is_usable):
    prepared = prepared_from(Output({MAIN: np.array(values)}), tmp_path, form)
    assert prepared.visits.has("x").tolist() == [is_usable]
    assert is_usable or "a.txt: the mine input gives values that are not numbers" in prepared.items["x"][0].problem


def test_a_gap_in_a_vector_is_named_as_filled_unless_the_model_never_had_that_entry(tmp_path):
    rows = np.random.default_rng(0).normal(size=(20, 1, 3))
    rows[:, 0, 2] = np.nan  # as the rate of speech is in transcripts without times
    rows[7, 0, 1] = np.nan
    data = training_of(np.arange(20) % 2, x=stored(rows, tmp_path))
    model = new_model(Recipe("logistic", {}, ("x",), classes()))
    model.fit(data)
    assert np.flatnonzero(model.filled(data.visits)["x"]).tolist() == [7]


@pytest.mark.parametrize(("estimator", "holds_rows"), [(LabelSpreading, True), (RidgeClassifier, False)])
def test_a_plugins_estimator_is_tried_like_one_named_by_its_path(estimator, holds_rows):
    class Family(Estimator):
        version = 1

        @classmethod
        def new_estimator(cls, seed):
            return estimator()

    assert Family.storage_problem(Family.resolve({}), classes()) == ""
    assert Family(Recipe("mine", {}, ("x",), classes())).holds_training_rows == holds_rows


def test_a_network_must_say_what_it_takes():
    with pytest.raises(InputError, match="must say what it takes"):
        Network.input_problem([Form.VOLUME])


def test_a_visit_whose_values_have_other_names_is_not_read_by_position(tmp_path):
    class Assay(FileInput):
        version = 1

        def parts(self):
            return {MAIN: Form.VECTOR}

        def compute(self, raw):
            return Output.of_named({MAIN: json.loads(raw.files[0].read_text())})

    assays = {"a": {"abeta": 901, "tau": 301}, "b": {"tau": 300, "abeta": 900}, "c": {"tau": 302, "abeta": 902}}
    for name, values in assays.items():
        (tmp_path / name).write_text(json.dumps(values))
    table = Table.of_columns("t", ["file"], [list(assays)], list(assays), tmp_path)
    given = ({"x": Assay(kind="assay", column="file")}, table, Cache(Place(tmp_path / "cache")))

    prepared = prepare(*given)
    assert prepared.visits.inputs["x"].names == ["tau", "abeta"]
    assert list(prepared.visits.has("x")) == [False, True, True]
    assert "gives abeta in the place of tau" in prepared.items["x"][0].problem
    assert list(prepare(*given, names={"x": ["abeta", "tau"]}).visits.has("x")) == [True, False, False]
