"""Every family keeps the contract of alzray.models.contract."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from alzray.basics.errors import InputError
from alzray.cohort.visits import ArrayFile, Columns, Texts, Visits
from alzray.models.catalogue import CLASSIC_FAMILIES, built_in_families, family, load_model, new_model, save_model
from alzray.models.contract import Recipe
from families import CLASSIFIERS, NETWORKS, OTHER_TARGETS, TEST, TRAIN, cohort, fitted, relabelled
from helpers import EVENTS, NUMBER, auc, classes, require_hub_model, stored, table_of, training_of

LDA = "sklearn.discriminant_analysis:LinearDiscriminantAnalysis"
FROM_OUTSIDE = ["own_network:Small", LDA, "sklearn.linear_model:RidgeClassifier", "shrunk_lda"]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", [*CLASSIFIERS, *FROM_OUTSIDE])
def test_the_contract(name, n_classes, tmp_path):
    if name == "transfer":
        require_hub_model("timm/mobilenetv2_100.ra_in1k")
    data = cohort(name, n_classes, tmp_path)
    model = fitted(name, data)
    predicted = model.predict(data.visits.take(TEST))
    assert predicted.shape == (30, n_classes) and (predicted >= 0).all()
    np.testing.assert_allclose(predicted.sum(axis=1), 1)
    assert auc(data.labels[TEST], predicted) > 0.8
    np.testing.assert_allclose(model.predict(data.visits.take(TEST[-1:])), predicted[-1:], atol=1e-4)
    save_model(model, tmp_path / "model")
    assert {file.suffix for file in (tmp_path / "model").rglob("*.*")} <= {".json", ".safetensors", ".skops", ".txt"}
    np.testing.assert_allclose(load_model(tmp_path / "model").predict(data.visits.take(TEST)), predicted, atol=1e-6)
    if n_classes == 2:
        np.testing.assert_allclose(fitted(name, data).predict(data.visits.take(TEST)), predicted, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *OTHER_TARGETS,
        ("own_network:Small", NUMBER),
        ("own_network:Small", EVENTS),
        ("sklearn.linear_model:BayesianRidge", NUMBER),
    ],
    ids=lambda given: getattr(given, "kind", given),
)
def test_the_contract_for_other_targets(name, target, tmp_path):
    if name == "transfer":
        require_hub_model("timm/mobilenetv2_100.ra_in1k")
    data = relabelled(cohort(name, 3, tmp_path), target)
    model = fitted(name, data, target=target)
    predicted = model.predict(data.visits.take(TEST))
    assert predicted.shape == (30, target.outputs)
    if target is EVENTS:
        assert (np.diff(predicted, prepend=0, append=1) >= 0).all()
        assert target.score_of(data.labels[TEST], predicted, data.subjects[TEST]) > 0.7
    else:
        assert np.corrcoef(data.labels[TEST], predicted[:, 0])[0, 1] > 0.6 and abs(predicted.mean() - 800) < 50
    np.testing.assert_allclose(model.predict(data.visits.take(TEST[-1:])), predicted[-1:], rtol=1e-4)
    save_model(model, tmp_path / "model")
    assert {file.suffix for file in (tmp_path / "model").rglob("*.*")} <= {".json", ".safetensors", ".skops", ".txt"}
    np.testing.assert_allclose(load_model(tmp_path / "model").predict(data.visits.take(TEST)), predicted, rtol=1e-6)
    if name not in NETWORKS:
        np.testing.assert_allclose(fitted(name, data, target=target).predict(data.visits.take(TEST)), predicted)


@pytest.mark.parametrize("name", [name for name, target in OTHER_TARGETS if target is NUMBER and name not in NETWORKS])
def test_the_unit_of_a_number_does_not_matter(name, tmp_path):
    data = relabelled(cohort(name, 3, tmp_path), NUMBER)
    in_other_unit = replace(data, labels=data.labels / 1024)
    first, second = (fitted(name, own, target=NUMBER).predict(data.visits.take(TEST)) for own in (data, in_other_unit))
    np.testing.assert_allclose(first, 1024 * second)


@pytest.mark.parametrize(
    ("name", "target"), [("ridge", NUMBER), ("lightgbm", NUMBER), ("cox", EVENTS), ("xgboost", EVENTS)]
)
def test_wide_inputs_for_other_targets(name, target, tmp_path):
    labels = np.arange(90) % 3
    voxels = np.random.default_rng(0).normal(size=(90, 1, 40, 40))
    voxels[:, :, :5] += labels[:, None, None, None]
    data = relabelled(training_of(labels, voxels=stored(voxels, tmp_path)), target)
    predicted = fitted(name, data, target=target).predict(data.visits.take(TEST))
    assert target.score_of(data.labels[TEST], predicted, data.subjects[TEST]) > 0.65


@pytest.mark.parametrize("name", [*CLASSIC_FAMILIES, "hlm1", "hlm2", "dsc_cnn", LDA])
def test_a_gap_that_training_never_had_counts_as_the_median_and_an_unseen_category_as_a_gap(name, tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(90) % 2
    numbers = rng.normal(size=(90, 2)) + 2.0 * labels[:, None] + 100
    words = np.where(rng.random(90) < 0.2 + 0.6 * labels, "yes", "no").astype(object)
    arrays = {"array": stored(rng.normal(size=(90, 1, 16, 16, 16)), tmp_path)} if name == "dsc_cnn" else {}

    def with_cells(number, word):
        changed = np.c_[np.full(90, number), numbers[:, 1]], {"word": np.full(90, word, dtype=object)}
        return Visits(arrays | {"table": Columns(["x", "y"], *changed)}).take(TEST)

    model = fitted(name, training_of(labels, **arrays, table=Columns(["x", "y"], numbers, {"word": words})))
    save_model(model, tmp_path / "model")
    expected = model.predict(with_cells(np.median(numbers[TRAIN, 0]), ""))
    for found in (model, load_model(tmp_path / "model")):
        np.testing.assert_allclose(found.predict(with_cells(np.nan, "unseen")), expected, atol=1e-4)
    filled = model.filled(with_cells(np.nan, "unseen"))
    assert {column: gaps.all() for column, gaps in filled.items()} == {"x": True, "y": False, "word": True}


@pytest.mark.parametrize("name", built_in_families())
def test_an_unknown_parameter_is_refused(name):
    with pytest.raises(InputError, match=r"params\.no_such_thing: unknown key"):
        family(name).resolve({"no_such_thing": 1})


@pytest.mark.parametrize("name", CLASSIC_FAMILIES)
def test_wide_inputs_with_a_rare_class_and_slices(name, tmp_path):
    rng, labels = np.random.default_rng(0), (np.arange(90) % 6 == 0).astype(int)
    voxels = rng.normal(size=(90, 2, 40, 40))
    voxels[:, :, :10] += 1.5 * labels[:, None, None, None]
    data = training_of(labels, voxels=stored(voxels, tmp_path), table=table_of(rng.normal(size=(90, 2))))
    model = fitted(name, data)
    assert auc(labels[TEST], model.predict(data.visits.take(TEST))) > 0.8
    assert model.holds_training_rows == (name in ("knn", "svm", "logistic", "mlp"))


def texts_of(texts, folder):
    for position, text in enumerate(texts):
        np.save(folder / f"{position}.npy", Texts.as_array(text))
    return Texts([ArrayFile(folder / f"{position}.npy") for position in range(len(texts))])


@pytest.mark.parametrize(
    ("name", "target"), [*((name, None) for name in CLASSIC_FAMILIES), ("ridge", NUMBER), ("cox", EVENTS)]
)
def test_words_with_a_vocabulary_from_the_training_subjects_alone(name, target, tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    texts = [
        " ".join([*rng.choice(list("abcd"), 20), *["thing"] * 4 * label, f"name{at // 4}"])
        for at, label in enumerate(labels)
    ]
    for at in TEST:
        texts[at] += " unheard"
    data = training_of(labels, words=texts_of(texts, tmp_path))
    data = relabelled(data, target) if target else data
    model = fitted(name, data, target=target)
    assert set(model.vocabularies["words"].words) == {*"abcd", "thing"}
    predicted = model.predict(data.visits.take(TEST))
    assert model.recipe.target.score_of(data.labels[TEST], predicted, data.subjects[TEST]) > (
        0.3 if target is NUMBER else 0.7
    )
    save_model(model, tmp_path / "model")
    np.testing.assert_allclose(load_model(tmp_path / "model").predict(data.visits.take(TEST)), predicted, atol=1e-6)


def test_texts_that_share_no_word_are_refused(tmp_path):
    with pytest.raises(InputError, match="no word of the texts is used by 5 training subjects"):
        fitted("logistic", training_of(np.arange(90) % 2, words=texts_of([f"w{at}" for at in range(90)], tmp_path)))


@pytest.mark.parametrize("name", ["random_forest", "extra_trees"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_forest_gives_scikit_learns_probabilities(name, n_classes):
    rows, labels = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32), np.arange(60) % n_classes
    model = new_model(Recipe(name, family(name).resolve({}), ("table",), classes(n_classes)))
    model.fit_matrix(rows[:40], labels[:40], np.linspace(0.5, 2, 40))
    assert model.predict_matrix(rows) == pytest.approx(model.estimator.predict_proba(rows), abs=1e-12)


def test_storing_a_classifier_does_not_load_torch():
    code = "import sys; from alzray.models.classic import skops_io; skops_io(); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
