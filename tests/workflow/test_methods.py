"""The report says what was done to whom, also where models cover different visits."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.display.drawing import bars, panels
from alzray.evaluation.intervals import estimates
from alzray.report.subgroups import by_subgroup
from alzray.targets.predictions import Predictions
from helpers import classes, people, study_of


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("methods")
    frame = people(180, visits=1, effect=3).rename(columns={"noise": "MMSE"})
    frame["pet"] = frame["marker"].where(frame.index < 36)
    frame["idle"] = frame["MMSE"][::-1].to_numpy()
    frame.loc[150:, ["marker", "idle"]] = np.nan
    columns = {"csf": "idle", "scan": "pet", "score": "MMSE"}
    inputs = {name: {"kind": "table", "columns": [column]} for name, column in columns.items()}
    models = {f"on_{name}": {"family": "logistic", "inputs": [name]} for name in inputs}
    models["on_csf"]["harmonise"] = True
    study = study_of(frame, folder, name="methods", inputs=inputs, models=models, covariates={"site": "site"})
    study["grid"] = {"inputs.csf.columns": [["idle"], ["marker"]]}
    study["evaluation"] = {"test": {"leave_out": "site"}, "inner_folds": 2, "prevalence": 0.025}
    return alzray.run(study, folder / "out")


@pytest.mark.parametrize(
    "sentence",
    [
        "was the columns marker",
        "The final model did without 30 visits that lacked its inputs.",
        "Having under half of those visits, 'on_scan' took no part",
        "That could not be done for 150 tested visits",
        "Predictive values at 2.5% prevalence",
    ],
)
def test_the_report_says(result, sentence):
    assert sentence in html.unescape(re.sub("<[^>]+>", "", result.report.read_text()))


def test_dropped_visits_are_not_called_filled_and_an_unchosen_score_is_no_caution(result):
    page = result.report.read_text()
    assert "Values were missing" not in page and "was the columns idle" not in page
    comparisons = result.metrics["comparisons"]
    assert comparisons["best"]["diagnostic_scores"] == [] and comparisons["on_score"]["diagnostic_scores"] == ["MMSE"]
    assert set(pd.read_csv(result.folder / "tables/models.csv")["Subjects"]) == {36, 150, 180}


def predictions_of(labels, risks, folds):
    rows, risks = np.arange(len(labels)), np.array(risks)
    values = np.c_[1 - risks, risks]
    return Predictions(
        classes(), rows, rows.astype(str), np.array(folds), np.array(labels), values, np.int64(risks > 0.5)
    )


def test_a_subgroup_keeps_its_subjects_in_folds_of_one_class():
    labels, risks = [0, 1, 0, 0, 1, 1, 1, 0], [0.1, 0.9, 0.8, 0.7, 0.3, 0.2, 0.5, 0.5]
    tested = predictions_of(labels, risks, [0, 0, 1, 1, 2, 2, 1, 2])
    found = by_subgroup(tested, {"sex": np.array([*"ffffffmm"], dtype=object)})["sex f"]
    assert found["auc"]["value"] == pytest.approx(5 / 9)


def test_a_fold_that_calls_nobody_has_no_precision():
    tested = predictions_of([0, 1, 0, 1], [0.1, 0.9, 0.1, 0.2], [0, 0, 1, 1])
    assert estimates(tested)["precision"]["value"] == 1
    assert estimates(tested.where(tested.folds == 1))["precision"]["value"] == 0


def test_long_names_keep_their_ends():
    _, (plot,) = panels(1)
    bars(plot, {f"{'a long name ' * 9}{side}": 1 for side in ("left", "right")}, "")
    assert [label.get_text().split()[-1] for label in plot.get_yticklabels()] == ["left", "right"]


def test_a_site_of_one_class_lends_no_skill_to_a_subgroup():
    tested = predictions_of([0, 1] * 4 + [1] * 4, [0.3, 0.3] * 4 + [0.9] * 4, [0] * 4 + [1] * 4 + [2] * 4)
    (found,) = by_subgroup(tested, {"sex": np.full(12, "f", dtype=object)}).values()
    assert found["auc"]["value"] == 0.5


def test_a_subgroup_whose_auc_is_pooled_keeps_its_missed_patients_at_a_site_of_one_class():
    labels, folds = [0, 1] * 4 + [1] * 4, [0] * 6 + [1] * 2 + [2] * 4
    tested = predictions_of(labels, [0.1, 0.9] * 4 + [0.2] * 4, folds)
    sex = np.where(np.arange(12) == 7, "m", "f").astype(object)
    found = by_subgroup(tested, {"sex": sex})["sex f"]
    assert (found["subjects"], found["auc"]["value"]) == (11, 1) and found["sensitivity"]["value"] < 0.7
