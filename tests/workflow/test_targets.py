"""A number and a time to an event go through every stage, on to an outside cohort and to a colleague."""

import json
import re

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import alzray
from alzray.registry.store import tracking_uri
from alzray.report.closing import print_result
from helpers import EVENT_LABEL, command, followed, people, study_of


def aged(seed=0):
    frame = people(120, seed=seed).drop(columns="dx")
    rng = np.random.default_rng(seed + 9)
    frame["age"] = (70 + 5 * frame["marker"] + rng.normal(0, 3, len(frame))).round(1)
    return frame.assign(id=f"set{seed}" + frame["id"], school=rng.integers(8, 20, 120).repeat(2))


def words_of(report):
    return re.sub(r"<style>.*</style>|<[^>]+>", " ", report.read_text(), flags=re.DOTALL)


@pytest.fixture(scope="module")
def ages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ages")
    study = study_of(aged(), folder, name="ages", label={"kind": "number", "column": "age"}, reference="plain")
    study["covariates"] = {"age": "age", "sex": "sex", "education": "school"}
    study["inputs"]["noise"] = {"kind": "table", "columns": ["noise"]}
    study["models"] = {
        "searched": {"family": "auto", "inputs": ["clinical"], "trials": 4},
        "plain": {"family": "knn", "inputs": ["noise"]},
        "both": {"family": "stack", "members": ["searched", "plain"]},
    }
    study["evaluation"] = {"test": {"fraction": 0.4}, "inner_folds": 3}
    return study, alzray.run(study, folder / "out")


@pytest.fixture(scope="module")
def risks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("risks")
    study = study_of(followed(900), folder, name="risks", label=EVENT_LABEL, covariates={"age": "age", "sex": "sex"})
    study["inputs"] = {"clinical": {"kind": "table", "columns": ["marker", "frailty", "noise", "sex", "age"]}}
    study["models"] = {"table": {"family": "cox", "inputs": ["clinical"]}}
    study["evaluation"] = {"test": {"folds": 2}, "repeats": 2, "inner_folds": 2}
    return study, alzray.run(study, folder / "out")


def test_a_number_has_its_metrics_intervals_and_gap(ages):
    _, result = ages
    tested = pd.read_csv(result.folder / "predictions.csv").query("model == 'best'").set_index("row")
    found = result.metrics["models"]["best"]
    assert found["r2"]["value"] == pytest.approx(r2_score(tested["label"], tested["predicted"]))
    assert found["coverage"]["value"] == pytest.approx(tested["label"].between(tested["low"], tested["high"]).mean())
    assert found["r2"]["value"] > 0.7 and found["coverage"]["value"] > 0.88
    assert result.metrics["comparisons"]["best"]["beats_controls"]
    assert not result.metrics["comparisons"]["plain"]["beats_the_mean"]

    predicted = alzray.predict(result.models["best"], aged())
    columns = ["predicted", "low", "high", "gap"]
    np.testing.assert_allclose(predicted.loc[tested.index, columns], tested[columns], atol=1e-3)
    assert alzray.predict(result.models["best"], aged().drop(columns="age"))["gap"].isna().all()


def test_the_demographics_never_hold_the_label_and_nothing_speaks_of_classes(ages, capsys):
    _, result = ages
    print_result(result)
    page = words_of(result.report)
    assert "sex and education alone" in page and result.metrics["controls"]["demographics"]["r2"]["value"] < 0.1
    texts = [page, capsys.readouterr().out, json.dumps(result.metrics)]
    assert "education under" in page and not re.findall(r"\b(?:AUC|auc|class|classes|probabilit\w+)\b", " ".join(texts))


def test_a_model_is_set_against_the_reference(ages):
    _, result = ages
    comparison = result.metrics["comparisons"]["searched"]
    scores = [result.metrics["models"][name]["r2"]["value"] for name in ("searched", "plain", "both")]
    assert comparison["reference"]["value"] == pytest.approx(scores[0] - scores[1])
    assert comparison["adds_to_reference"]["value"] == pytest.approx(scores[2] - scores[1])
    assert "Added to plain, it changes the R² by +0." in result.verdict[0]


def test_risks_are_tested_once_in_each_repeat_and_are_near_the_true_ones(risks):
    _, result = risks
    frame = followed(900)
    tested = pd.read_csv(result.folder / "predictions.csv").query("model == 'best'")
    assert sorted(tested["row"]) == sorted([*frame.index] * 2) and set(tested["fold"]) == {0, 1, 2, 3}
    folds = pd.read_csv(result.folder / "folds.csv")
    assert 0.35 < (folds["fold"] == folds["fold_2"] - 2).mean() < 0.65
    assert np.abs(tested["risk_4"] - frame["true_risk"][tested["row"]].to_numpy()).mean() < 0.06
    assert result.metrics["models"]["best"]["c_index"]["low"] > 0.6
    assert result.metrics["comparisons"]["best"]["beats_controls"]
    low = tested[tested["group"] == "low"]
    in_time = ((low["status"] == "event") & (low["time"] <= 4)).sum()
    assert f"{in_time / 2:.0f} of {len(low) / 2:.0f} with a low risk" in words_of(result.report)
    assert "Incidence by risk group" in words_of(result.report) and "repeated 2 times" in words_of(result.report)


def test_coefficients_and_importances_have_their_direction_and_stability(risks):
    _, result = risks
    importances = pd.read_csv(result.folder / "tables/table-importances.csv", index_col="column")
    assert importances.index[0] == "marker" and importances["direction"]["marker"] == "up"
    coefficients = pd.read_csv(result.folder / "tables/table-coefficients.csv", index_col="column")
    marker = coefficients.loc["marker"]
    assert (
        marker["coefficient"] == pytest.approx(followed(900)["marker"].std(), rel=0.25)
        and "sex: m" in coefficients.index
    )
    assert marker["lowest"] < marker["coefficient"] < marker["highest"] and marker["folds_with_this_sign"] == 4


def test_the_gate_and_compare_take_risks(risks, tmp_path):
    study, result = risks
    changes = {"inputs.clinical.columns": ["noise"]}
    weaker = alzray.run(
        study, tmp_path / "weaker", changes | {"evaluation.fold_table": str(result.folder / "folds.csv")}
    )
    outside = followed(seed=1)
    outside.to_csv(tmp_path / "new.csv", index=False)
    outside.assign(marker=outside["marker"] - 2).to_csv(tmp_path / "shifted.csv", index=False)
    too_low = alzray.promote("risks", 1, cohort=tmp_path / "shifted.csv")
    assert not too_low.promoted and "FAILS: mean risk at 4, on the cohort shifted.csv" in "".join(too_low.findings)
    assert alzray.promote("risks", 1, cohort=tmp_path / "new.csv").promoted
    second = alzray.promote("risks", 2)
    assert not second.promoted and "FAILS: C-index over version 1" in second.findings[-1]
    assert alzray.compare([result.folder, weaker.folder])["Difference"].iloc[-1].startswith("-0.")


def test_mlflow_gives_what_predict_gives(ages, risks):
    mlflow.set_tracking_uri(tracking_uri())
    for (_, result), frame in ((ages, aged()), (risks, followed())):
        theirs = mlflow.pyfunc.load_model(result.models["best"]).predict(frame[:5])
        pd.testing.assert_frame_equal(theirs, alzray.predict(result.models["best"], frame[:5]))


def test_an_outside_cohort_is_scored_and_set_beside_the_training_one(ages, tmp_path):
    _, result = ages
    outside = aged(seed=1)
    outside["noise"] += 4
    outside["marker"] = outside["marker"].astype(object)
    outside.loc[0, "age"], outside.loc[1, "marker"] = np.nan, "lost"
    outside.drop(columns="school").to_csv(tmp_path / "clinic.csv", index=False)
    found = alzray.evaluate(result.models["searched"], tmp_path / "clinic.csv", tmp_path / "out")

    tested = pd.read_csv(tmp_path / "out/predictions.csv")
    weights = 1 / tested.groupby("subject")["row"].transform("size")
    stored = json.loads((tmp_path / "out/metrics.json").read_text())
    expected = r2_score(tested["label"], tested["predicted"], sample_weight=weights)
    assert stored["models"]["ages-searched"]["r2"]["value"] == pytest.approx(expected) and expected > 0.6
    assert (tested["label"] == outside["age"][tested["row"]].to_numpy()).all() and tested["gap"].notna().all()
    assert stored["shifted_columns"] == ["noise"] and stored["subgroups"]["sex f"]["mae"]["value"] < 4
    assert pd.read_csv(tmp_path / "out/excluded.csv")["row"].tolist() == [0, 1]
    assert "In its own study it had 0." in found.verdict[0] and "noise lies far" in found.verdict[-1]
    sides = pd.read_csv(tmp_path / "out/tables/who-was-studied.csv", index_col=0)
    assert sides.loc["Subjects", "This cohort"] == "120" and 70 <= int(sides.loc["Subjects", "Training"]) <= 74


def test_evaluate_has_the_gaps_of_predict_and_passes_over_words_and_codes_among_covariates(ages, tmp_path):
    outside = aged(seed=1).astype({"school": object})
    outside.loc[:9, "noise"] = np.nan  # so that the stack does without a member
    outside.loc[[0, 2], "school"] = ["unknown", 999]
    outside.to_csv(tmp_path / "clinic.csv", index=False)
    alzray.evaluate(ages[1].models["both"], tmp_path / "clinic.csv", tmp_path / "out")
    gaps = pd.read_csv(tmp_path / "out/predictions.csv")["gap"]
    np.testing.assert_allclose(gaps, alzray.predict(ages[1].models["both"], outside)["gap"], atol=1e-4)
    sides = pd.read_csv(tmp_path / "out/tables/who-was-studied.csv", index_col=0)
    (education,) = sides.filter(like="ducation", axis=0)["This cohort"]
    assert education.startswith(("12", "13", "14"))


def test_subjects_that_it_trained_on_are_refused_even_without_ids(risks, tmp_path):
    study, result = risks
    with pytest.raises(alzray.InputError, match="trained on set0-0000x"):
        alzray.evaluate(result.models["best"], study["cohort"], tmp_path / "out")
    assert not (tmp_path / "out").exists()

    first_visits = [followed(seed=seed).drop_duplicates("id").drop(columns="id") for seed in (0, 1)]
    nameless = study_of(
        first_visits[0], tmp_path, name="nameless", label=EVENT_LABEL, each_row_is_a_person=True, subject=None
    )
    model = alzray.run(nameless, tmp_path / "study", {"models.table.family": "cox"}).models["best"]
    first_visits[1].to_csv(tmp_path / "new.csv", index=False)
    assert "cannot be told whether" in alzray.evaluate(model, tmp_path / "new.csv", tmp_path / "out").verdict[1]
    decision = alzray.promote("nameless", "1", cohort=tmp_path / "new.csv")
    assert decision.promoted and any("may have trained on some" in finding for finding in decision.findings)
    pd.concat([first_visits[1], first_visits[0][:100]]).to_csv(tmp_path / "mixed.csv", index=False, sep=";")
    with pytest.raises(alzray.InputError, match=r"trained on 100 rows of .*line 302"):
        alzray.evaluate(model, tmp_path / "mixed.csv", tmp_path / "out")


def test_a_colleague_without_the_store_evaluates_an_exported_model(risks, home, tmp_path, monkeypatch):
    _, result = risks
    folder = alzray.export(result.models["best"], tmp_path / "model")
    content = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    assert (folder / "model-card.md").is_file() and b"set0-" not in content and str(home).encode() not in content
    followed(seed=1).to_csv(tmp_path / "new.csv", index=False)
    ours = alzray.predict(result.models["best"], tmp_path / "new.csv")

    monkeypatch.setenv("ALZRAY_HOME", str(tmp_path / "colleague"))
    said = command("evaluate", folder, tmp_path / "new.csv", "--out", tmp_path / "out")
    assert "reached C-index 0.7" in said and "cannot be told whether" in said
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out/predictions.csv")["risk_4"], ours["risk_4"])


def test_export_keeps_training_rows_and_other_files_safe(ages, tmp_path):
    _, result = ages
    with pytest.raises(alzray.InputError, match="--with-training-rows"):
        alzray.export(result.models["plain"], tmp_path / "model")
    (tmp_path / "disk").mkdir()
    (tmp_path / "model").symlink_to(tmp_path / "disk")
    folder = alzray.export(result.models["plain"], tmp_path / "model", with_training_rows=True)
    assert (tmp_path / "disk/MLmodel").is_file()
    with pytest.raises(alzray.InputError, match="not an empty folder"):
        alzray.export(result.models["searched"], folder)


def test_a_registered_model_takes_change_from_the_rows_that_it_is_given(tmp_path):
    def declining(seed):
        frame = people(60, visits=3, seed=seed).assign(year=np.tile([0, 1, 2], 60))
        frame["marker"] = frame["noise"] / 3 + 30 - 2 * frame["year"] * (frame["dx"] == "AD") + frame["age"]
        return frame.assign(id=f"set{seed}" + frame["id"])

    study = study_of(declining(0), tmp_path, name="change", filter={"year": {"min": 1}})
    study["inputs"]["clinical"] |= {"change": ["marker"], "years": "year"}
    study["inputs"]["clinical"]["columns"] = ["marker"]
    frame = declining(0)
    frame["marker"] += np.random.default_rng(0).normal(0, 1, len(frame))
    frame.to_csv(study["cohort"], index=False)
    model = alzray.run(study, tmp_path / "study").models["best"]

    new = declining(1)
    predicted = alzray.predict(model, new)
    assert (predicted["filled"] == np.where(new["year"] == 0, "marker per year", "")).all()
    assert (predicted["predicted"] == new["dx"])[new["year"] > 0].mean() > 0.85
    earlier = new[new["year"] < 2]
    np.testing.assert_allclose(alzray.predict(model, earlier)["p_AD"], predicted["p_AD"][earlier.index], atol=1e-6)

    odd = alzray.predict(model, new[:4].assign(year=["0", "unknown", "20190423", "0"], id=["a", "a", "a", ""]))
    assert odd["p_AD"].notna().tolist() == [True, False, False, False]
    assert "needs a date" in odd["problem"][1] and "no id" in odd["problem"][3]

    coded = alzray.predict(model, new[:3].assign(year=[-4, 1, 999]))
    assert ["missing-value code" in problem for problem in coded["problem"]] == [True, False, True]

    new.assign(year=0).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(alzray.InputError, match="No row meets the filter on year"):
        alzray.evaluate(model, tmp_path / "new.csv", tmp_path / "out")
    new.to_csv(tmp_path / "new.csv", index=False)
    found = alzray.evaluate(model, tmp_path / "new.csv", tmp_path / "out")
    tested = pd.read_csv(tmp_path / "out/predictions.csv")
    np.testing.assert_allclose(tested["p_AD"], predicted["p_AD"][new["year"] > 0], atol=1e-6)
    assert found.metrics["per_class"]["change"]["AD"]["auc"]["value"] > 0.95


def test_an_outside_cohort_may_lack_a_class_but_a_promotion_needs_each(tmp_path):
    label = {"column": "dx", "classes": ["CN", "MCI", "AD"]}
    study = study_of(people(classes=label["classes"]), tmp_path, name="stages", label=label)
    model = alzray.run(study, tmp_path / "study").models["best"]
    outside = people(seed=1, classes=label["classes"]).assign(id=lambda own: "new" + own["id"])
    outside.query("dx != 'MCI'").to_csv(tmp_path / "new.csv", index=False)
    found = alzray.evaluate(model, tmp_path / "new.csv", tmp_path / "out").metrics
    assert (
        found["models"]["stages"]["auc"]["value"] > 0.9 and found["per_class"]["stages"]["MCI"]["auc"]["value"] is None
    )
    with pytest.raises(alzray.InputError, match="has no visit of class 'MCI'"):
        alzray.promote("stages", 1, cohort=tmp_path / "new.csv")
    outside.query("dx == 'AD'").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(alzray.InputError, match=r"new\.csv: fewer than two classes"):
        alzray.evaluate(model, tmp_path / "new.csv", tmp_path / "out")


def test_an_outside_cohort_that_lacks_an_input_or_a_known_site_is_told_so_and_its_codes_apply(tmp_path):
    study = study_of(people(), tmp_path, name="shortfalls", covariates={"age": "age", "site": "site"})
    study["missing"] = {"age": [999]}
    study["inputs"]["extra"] = {"kind": "table", "columns": ["noise"]}
    study["models"]["table"]["harmonise"] = True
    study["models"]["extra"] = {"family": "logistic", "inputs": ["extra"]}
    study["models"]["both"] = {"family": "stack", "members": ["table", "extra"]}
    model = alzray.run(study, tmp_path / "out").models["both"]

    outside = people(visits=1, seed=1).astype({"age": object})
    outside["id"] = outside["id"].str.replace("person", "other")
    outside.loc[:19, "age"], outside.loc[20, "age"] = 999, "90+"
    outside.loc[:29, "noise"], outside.loc[30:, "site"] = None, "east"
    outside.to_csv(tmp_path / "outside.csv", index=False)
    found = alzray.evaluate(model, tmp_path / "outside.csv", tmp_path / "evaluated")
    filled = pd.read_csv(tmp_path / "evaluated/predictions.csv")["filled"]
    assert filled[[0, 30]].tolist() == ["noise, extra", "site"]
    assert "20% of the visits: noise, extra" in found.metrics["cautions"][-1]
    assert f"age under {outside['age'][21:].median():g}" in json.dumps(found.metrics["subgroups"])
