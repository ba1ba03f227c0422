"""Any scikit-learn classifier is a family by its import path."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import alzray
from alzray.basics.text import format_yaml
from alzray.models.catalogue import load_model, save_model
from alzray.models.classic import skops_io
from alzray.registry.store import open_client
from alzray.registry.versions import bundle_of
from families import TEST, TRAIN, cohort, fitted
from helpers import people, study_of

LDA = "sklearn.discriminant_analysis:LinearDiscriminantAnalysis"


@pytest.mark.long
def test_estimators_are_searched_stacked_and_registered(engine, tmp_path):
    shutil.copyfile(Path(__file__).parents[1] / "own_estimators.py", tmp_path / "beside.py")
    (tmp_path / "lda.yaml").write_text("shrinkage: {uniform: [0, 1]}")
    (tmp_path / "auto.yaml").write_text("{logistic: null, 'beside:NearestMean': {keep_features: {choice: [1, 2]}}}")
    table = {"inputs": ["clinical"]}
    models = {
        "lda": table | {"family": LDA, "params": {"solver": "lsqr"}, "trials": 3, "space": "lda.yaml"},
        "mine": table | {"family": "beside:NearestMean", "params": {"sharpness": 1}},
        "near": table | {"family": "sklearn.neighbors:KNeighborsClassifier", "params": {"weights": "distance"}},
        "any": table | {"family": "auto", "trials": 2, "space": "auto.yaml"},
        "fused": {"family": "stack", "members": ["lda", "mine"]},
    }
    models["any"]["params"] = {"beside:NearestMean": {"sharpness": 2}}
    study = study_of(people(), tmp_path, name="imported", models=models, evaluation={"inner_folds": 2})
    (tmp_path / "study.yaml").write_text(format_yaml(study))
    result = alzray.run(tmp_path / "study.yaml", tmp_path / "out")

    (tmp_path / "beside.py").write_text("raise SystemExit('the registered copy should be used')")
    tested = pd.read_csv(result.folder / "predictions.csv").query("model == 'fused'").set_index("row")["p_AD"]
    predicted = alzray.predict(result.models["fused"], tmp_path / "cohort.csv")
    np.testing.assert_allclose(predicted["p_AD"][tested.index], tested, atol=1e-6)
    assert "beside" not in sys.modules
    carried = {path.name for path in (bundle_of(result.models["fused"]).parents[1] / "code").iterdir()}
    assert carried - {"__pycache__"} == {"alzray", "beside.py"}  # scikit-learn is pinned, not copied
    tags = {name: open_client().get_model_version(f"imported-{name}", "1").tags for name in ("lda", "mine", "near")}
    assert [own["holds_training_rows"] for own in tags.values()] == ["false", "false", "true"]
    page = result.report.read_text()
    assert "LinearDiscriminantAnalysis takes no weights" in page and "beside:NearestMean</td>" in page
    assert json.loads((result.folder / "choices.json").read_text())["lda"]["0"]["fitted"][0]["family"] == LDA


def test_it_gives_the_estimators_own_probabilities(tmp_path):
    data = cohort(LDA, 3, tmp_path)
    model = fitted(LDA, data)
    rows = model.encoder.transform(data.visits)[0]
    expected = LinearDiscriminantAnalysis().fit(rows[TRAIN], data.labels[TRAIN]).predict_proba(rows[TEST])
    np.testing.assert_allclose(model.predict(data.visits.take(TEST)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            {"family": "own_estimators:WithFunction", "params": {"sharpness": 1}},
            r"safely: loading it would run \w+.getcwd",
        ),
        ({"family": "own_estimators:Forgetful", "params": {"sharpness": 1}}, "predicts otherwise once it is reloaded"),
        ({"family": "own_estimators:NearestMean"}, r"params\.sharpness: NearestMean needs this key"),
        ({"family": "own_estimators:Mute"}, "neither predict_proba nor decision_function"),
        ({"family": "sklearn.linear_model:Ridge"}, "Ridge cannot predict a label of kind classes"),
        ({"family": "pathlib:Path"}, "neither a scikit-learn estimator nor a subclass of torch.nn.Module"),
        ({"family": "sklearn.svm:SVC", "params": {"decision_function_shape": "ovo"}}, "would score pairs of classes"),
        ({"family": "sklearn.naive_bayes:MultinomialNB"}, "takes no negative features"),
        ({"family": "sklearn.ensemble:VotingClassifier", "params": {"estimators": ["svm"]}}, "from other estimators"),
        ({"family": "sklearn.semi_supervised:SelfTrainingClassifier"}, "is built from other estimators"),
        ({"family": "sklearn.svm:Absent"}, "cannot be imported"),
        ({"family": LDA, "params": {"solvr": "svd"}}, "Did you mean 'solver'"),
        ({"family": LDA, "params": {"solver": "guess"}}, "The 'solver' parameter"),
        ({"family": LDA, "trials": 4}, "needs a `space`"),
    ],
)
def test_check_refuses_what_cannot_be_a_family(tmp_path, model, message):
    with pytest.raises(alzray.InputError, match=message):
        alzray.check(study_of(people(), tmp_path, models={"own": model | {"inputs": ["clinical"]}}))


def test_a_stored_estimator_that_was_tampered_with_is_not_loaded(tmp_path):
    for name, message in ((LDA, "cannot be stored safely"), ("logistic", "not among the family's `trusted_types`")):
        model = fitted(name, cohort(name, 2, tmp_path))
        save_model(model, tmp_path)
        model.estimator.where_ = os.getcwd
        skops_io().dump(model.estimator, tmp_path / "estimator.skops")
        with pytest.raises(alzray.InputError, match=message):
            load_model(tmp_path)


def test_a_classifiers_weights_are_a_word_and_no_file(tmp_path):
    (plan,) = alzray.check(
        study_of(people(), tmp_path), {"models.table.family": "knn", "models.table.params.weights": "uniform"}
    )
    assert plan.study.models["table"].params == {"weights": "uniform"}
