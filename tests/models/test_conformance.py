"""Every family keeps the contract of alzray.models.contract."""

import subprocess
import sys

import numpy as np
import pytest

from alzray.basics.errors import InputError
from alzray.cohort.visits import Columns, Visits
from alzray.evaluation.metrics import auc
from alzray.models.catalogue import THIRTEEN, family, family_names, load_model, new_model, save_model
from alzray.models.contract import Recipe
from helpers import require_hub_model, stored, table_of, training_of

QUICK = {"epochs": 8, "batch_size": 8, "learning_rate": 3e-3}
FRAMES = QUICK | {"side": 12, "widths": [4, 8], "dense": 16, "resizer_width": 2, "patience": 0}
NETWORKS = {  # the shape of each array input's samples, and small settings
    "cnn3d": ([(1, 10, 10, 10)], QUICK | {"widths": [4, 8], "dense": 16, "rotate_degrees": [-5, 5]}),
    "dsc_cnn": ([(1, 16, 16, 16)], QUICK | {"widths": [4, 8], "blocks": [1, 1]}),
    "light_cnn": ([(2, 16, 16)], QUICK | {"side": 16}),
    "plain_cnn": ([(1, 16, 16)], QUICK | {"side": 16, "learning_rate": 1e-3}),
    "transfer": ([(1, 16, 16)], QUICK | {"side": 32, "epochs": 4, "fine_tune_epochs": 1}),
    "shallow2d": ([(3, 16, 16)] * 2, FRAMES),
    "shallow3d": ([(3, 16, 16)] * 2, FRAMES | {"patience": 4}),
    "speech_cnn": ([(2, 8, 24)], QUICK | {"widths": [8]}),
    "own_network:Small": ([(1, 8, 8)], QUICK | {"options": {"width": 16}}),
}
TRAIN, TEST = np.arange(60), np.arange(60, 90)


def cohort(name, n_classes, folder):
    rng, labels = np.random.default_rng(0), np.arange(90) % n_classes
    numbers = rng.normal(size=(90, 4)) + 2.0 * labels[:, None]
    numbers[::7, 0] = np.nan
    words = rng.choice(["a", "b", "c", ""], 90).astype(object)
    words[-1] = "unseen"
    table = Columns(["w", "x", "y", "z"], numbers, {"word": words})
    if name.startswith("hlm"):
        return training_of(labels, volumes=table_of(numbers[:, 1:]), csf=table)
    if name not in NETWORKS:
        return training_of(labels, table=table)
    inputs = {}
    for position, shape in enumerate(NETWORKS[name][0]):
        arrays = rng.normal(size=(90, *shape))
        arrays[..., 2:6, 2:6] += 3.0 * labels.reshape(-1, *[1] * len(shape))
        inputs[f"array{position}"] = stored(arrays, folder / str(position))
    return training_of(labels, **inputs, **({"table": table} if name == "dsc_cnn" else {}))


def fitted(name, data, params=None):
    params = family(name).resolve(params or NETWORKS.get(name, ([], {}))[1])
    model = new_model(Recipe(name, params, tuple(data.visits.inputs), int(data.labels.max()) + 1, seed=3))
    model.fit(data.take(TRAIN))
    return model


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", [*family_names(), "own_network:Small"])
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


@pytest.mark.parametrize("name", [*THIRTEEN, "hlm1", "hlm2", "dsc_cnn"])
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


@pytest.mark.parametrize("name", family_names())
def test_an_unknown_parameter_is_refused(name):
    with pytest.raises(InputError, match=r"params\.no_such_thing: unknown key"):
        family(name).resolve({"no_such_thing": 1})


@pytest.mark.parametrize("name", THIRTEEN)
def test_wide_inputs_with_a_rare_class_and_slices(name, tmp_path):
    rng, labels = np.random.default_rng(0), (np.arange(90) % 6 == 0).astype(int)
    voxels = rng.normal(size=(90, 2, 40, 40))
    voxels[:, :, :10] += 1.5 * labels[:, None, None, None]
    data = training_of(labels, voxels=stored(voxels, tmp_path), table=table_of(rng.normal(size=(90, 2))))
    model = fitted(name, data)
    assert auc(labels[TEST], model.predict(data.visits.take(TEST))) > 0.8
    assert model.holds_training_rows == (name in ("knn", "svm", "logistic", "mlp"))


@pytest.mark.parametrize("name", ["random_forest", "extra_trees"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_forest_gives_scikit_learns_probabilities(name, classes):
    rows, labels = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32), np.arange(60) % classes
    model = new_model(Recipe(name, family(name).resolve({}), ("table",), classes))
    model.fit_matrix(rows[:40], labels[:40], np.linspace(0.5, 2, 40))
    assert model.probabilities(rows) == pytest.approx(model.estimator.predict_proba(rows), abs=1e-12)


def test_storing_a_classifier_does_not_load_torch():
    code = "import sys; from alzray.models.classic import _skops; _skops(); assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
