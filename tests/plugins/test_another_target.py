"""A target that the package has never seen goes through every stage, and nothing on the way speaks of classes."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import alzray
from alzray.basics.installed import PACKAGE
from alzray.models.catalogue import family, new_model
from alzray.models.contract import Recipe
from alzray.report.closing import print_result
from alzray.targets.catalogue import KINDS
from helpers import people, stored, study_of, training_of
from number_target import Number

LABEL = {"kind": "number", "column": "memory", "middle": 25}
MODELS = {
    "searched": {"family": "ridge", "inputs": ["clinical"], "trials": 6},
    "plain": {"family": "ridge", "inputs": ["clinical"], "params": {"alpha": 300}},
    "both": {"family": "stack", "members": ["searched", "plain"]},
}


@pytest.fixture(autouse=True)
def numbers(monkeypatch):
    monkeypatch.setitem(KINDS, "number", Number)


def cohort(seed=0):
    frame = people(120, seed=seed)
    memory = 27 - 2 * frame["marker"] + np.random.default_rng(seed + 9).normal(size=len(frame))
    return frame.assign(memory=memory.round(2), id=f"set{seed}" + frame["id"]).drop(columns="dx")


def test_a_number_is_searched_stacked_reported_registered_and_promoted(engine, tmp_path, capsys):
    frame = cohort()
    study = study_of(frame, tmp_path, name="memory", label=LABEL, models=MODELS, covariates={"age": "age"})
    study["evaluation"] = {"test": {"fraction": 0.4}, "inner_folds": 3}
    result = alzray.run(study, tmp_path / "out")
    tested = pd.read_csv(result.folder / "predictions.csv").query("model == 'best'").set_index("row")
    score = result.metrics["models"]["best"]["r2"]["value"]
    assert score == pytest.approx(r2_score(tested["label"], tested["predicted"])) and score > 0.7
    assert result.metrics["comparisons"]["best"]["beats_controls"]
    assert json.loads((result.folder / "choices.json").read_text())["both"]["0"]["inner_r2"] > 0.7
    predicted = alzray.predict(result.models["best"], frame)
    np.testing.assert_allclose(predicted["predicted"][tested.index], tested["predicted"], atol=1e-4)

    cohort(seed=1).to_csv(tmp_path / "new.csv", index=False)
    first = alzray.promote("memory", 1, cohort=tmp_path / "new.csv")
    weaker = alzray.run(study, tmp_path / "weaker", {"inputs.clinical.columns": ["noise"]})
    second = alzray.promote("memory", 2)
    assert first.promoted and not second.promoted and "FAILS: R² over version 1" in second.findings[-1]
    assert alzray.compare([result.folder, weaker.folder])["Difference"].iloc[-1].startswith("-0.")

    print_result(result)
    page = re.sub(r"<style>.*</style>|<[^>]+>", " ", result.report.read_text(), flags=re.DOTALL)
    texts = [page, capsys.readouterr().out, *first.findings, *second.findings, json.dumps(result.metrics)]
    assert "R²" in page and not re.findall(r"\b(?:AUC|auc|class|classes|probabilit\w+)\b", " ".join(texts))


def test_a_family_that_does_not_take_the_target_is_refused(tmp_path):
    with pytest.raises(alzray.InputError, match="logistic cannot predict a label of kind number"):
        alzray.check(study_of(cohort(), tmp_path, label=LABEL))
    with pytest.raises(alzray.InputError, match="ridge cannot predict a label of kind classes"):
        alzray.check(study_of(people(), tmp_path, models={"plain": MODELS["plain"]}))


def test_a_network_takes_its_loss_from_the_target(tmp_path):
    rows = np.random.default_rng(0).normal(size=(80, 1, 3))
    data = training_of(rows[:, 0] @ [1.0, -2.0, 0.0], x=stored(rows, tmp_path))
    params = family("dense").resolve({"epochs": 40, "batch_size": 16, "learning_rate": 0.05, "patience": 10})
    model = new_model(Recipe("dense", params, ("x",), Number.parse(LABEL | {"middle": 0})))
    model.fit(data.take(np.arange(60)))
    assert r2_score(data.labels[60:], model.predict(data.visits.take(np.arange(60, 80)))) > 0.99


def test_only_the_classes_name_their_metrics():
    naming = {
        file.relative_to(PACKAGE).parts[:2]
        for file in PACKAGE.rglob("*.py")
        for line in file.read_text().splitlines()
        if re.search(r"(?i)\bauc\b|_auc\b|balanced_accuracy", line) and ">>>" not in line
    }
    assert naming == {("targets", "classes")}
