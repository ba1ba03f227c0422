"""tests/example_plugin adds input kinds and a family through entry points."""

import os

import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.basics.installed import plugins
from alzray.registry.versions import bundle_of
from helpers import as_if_installed, command, people, study_of

INPUTS = {
    "plain": {"kind": "strides", "column": "plain", "skip": 2},
    "counting": {"kind": "strides", "column": "counting", "skip": 2},
    "cost": {"kind": "dual_task_cost", "source": ["plain", "counting"]},
}


def with_walks(frame, folder):
    """People walk at their own pace. Only those with AD slow down when they count."""
    rng = np.random.default_rng(0)
    for row, label in enumerate(frame["dx"]):
        pace = rng.uniform(0.8, 1.6)
        np.savetxt(folder / f"plain{row}.txt", rng.normal(pace, 0.02, rng.integers(30, 50)))
        np.savetxt(folder / f"counting{row}.txt", rng.normal(pace + 0.05 * (label == "AD"), 0.02, 40))
    return frame.assign(**{walk: [f"{walk}{row}.txt" for row in frame.index] for walk in ("plain", "counting")})


@pytest.fixture(scope="module")
def finished(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gait")
    frame = with_walks(people(60, visits=1), folder)
    (folder / "plain3.txt").write_text("did not walk")
    frame.loc[4, "counting"] = ""
    models = {"gait": {"family": "shrunk_lda", "inputs": ["cost"], "trials": 3}}
    study = study_of(frame, folder, name="gait", inputs=INPUTS, models=models)
    study["evaluation"] = {"test": {"fraction": 0.4}, "inner_folds": 2}
    return folder, study, alzray.run(study, folder / "out")


def test_its_inputs_and_its_family_go_through_a_study(finished):
    folder, _, result = finished
    assert result.metrics["models"]["best"]["auc"]["value"] > 0.95
    assert {"length-plain", "length-counting"} <= set(result.metrics["controls"])
    assert pd.read_csv(result.folder / "excluded.csv")["reason"].tolist() == [
        f"{folder / 'plain3.txt'}: it should hold one number on each line"
    ]
    page = result.report.read_text()
    for expected in ("Walks in plain", "the number of strides alone", "Search of gait", "alzray-gait 1.0"):
        assert expected in page


def test_its_model_predicts_from_raw_files_and_needs_every_source(finished):
    folder, _, result = finished
    predicted = alzray.predict(result.models["best"], folder / "cohort.csv")
    tested = pd.read_csv(result.folder / "predictions.csv").query("model == 'best'").set_index("row")["p_AD"]
    np.testing.assert_allclose(predicted["p_AD"][tested.index], tested, atol=1e-6)
    assert predicted.index[predicted["p_AD"].isna()].tolist() == [3, 4]


def test_without_the_plugin_its_model_names_what_to_install(finished, tmp_path):
    folder, _, result = finished
    assert "alzray-gait==1.0" in (bundle_of(result.models["best"]).parents[1] / "requirements.txt").read_text()
    arguments = ["predict", result.models["best"], folder / "cohort.csv", "--out", tmp_path / "p.csv"]
    refusal = command(*arguments, status=2, env=os.environ | {"PYTHONPATH": ""})
    assert "there is no kind 'strides'" in refusal and "install that: alzray-gait==1.0" in refusal


def test_a_grid_follows_an_input_through_each_of_its_sources(finished):
    (plan,) = alzray.check(finished[1] | {"grid": {"inputs.counting.skip": [1, 5]}})
    assert plan.inputs["cost@5"].sources == ("plain", "counting@5") and "plain@5" not in plan.inputs


@pytest.mark.parametrize(
    ("source", "message"),
    [(["plain", "cost"], "made from itself"), (["plain", "plane"], "'plane' is not an input of kind strides")],
)
def test_wrong_sources_are_refused(finished, source, message):
    with pytest.raises(alzray.InputError, match=message):
        alzray.check(finished[1], {"inputs.cost.source": source})


@pytest.mark.parametrize(
    ("name", "target", "message"),
    [
        ("logistic", "alzray_gait:ShrunkLda", "the package other adds 'logistic', which is one of alzray's own names"),
        ("shrunk_lda", "alzray_gait:ShrunkLda", "other and alzray-gait both add 'shrunk_lda'"),
        ("new", "no_such_module:Family", "'new' comes from the package other, which fails to import"),
        ("new", "alzray_gait:StridesInput", "is not a subclass of alzray's Model"),
        ("new", "alzray.plugins:Estimator", "'new' of the package other must define `new_estimator`"),
    ],
)
def test_a_faulty_plugin_is_named_and_harms_no_other_study(tmp_path, monkeypatch, request, name, target, message):
    as_if_installed({"name": "other", "version": "2", "entry-points": {"alzray.families": {name: target}}}, tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    plugins.cache_clear()
    request.addfinalizer(plugins.cache_clear)
    study = study_of(people(), tmp_path)
    assert alzray.check(study, {"models.table.family": "svm"})
    with pytest.raises(alzray.InputError, match=message):
        alzray.check(study, {"models.table.family": name})
