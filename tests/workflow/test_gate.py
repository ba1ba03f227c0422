import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.basics.errors import InputError
from alzray.registry.store import artifact_location, open_client
from alzray.registry.versions import bundle_of
from helpers import people, study_of

LOCKED = {"test": {"fraction": 0.4}, "inner_folds": 2}
STUMP = {"models.table": {"family": "decision_tree", "inputs": ["clinical"], "params": {"max_depth": 1}}}


def cohort(seed=0):
    frame = people(150, effect=2, seed=seed)
    return frame.assign(id=f"set{seed}" + frame["id"])


def aliases(name):
    return {alias: int(version) for alias, version in open_client().get_registered_model(name).aliases.items()}


def test_the_challenger_follows_a_study_back_and_each_version_keeps_its_figures(tmp_path):
    study = study_of(cohort(), tmp_path, name="back", evaluation=LOCKED)
    for changes, version in (({}, 1), (STUMP, 2), ({}, 1)):
        alzray.run(study, tmp_path / "out", changes, overwrite=True)
        assert aliases("back") == {"challenger": version}


@pytest.mark.long
def test_extending_a_study_leaves_the_earlier_versions_run_alone(tmp_path):
    frame = cohort().assign(marker=lambda frame: np.where(frame["dx"] == "AD", frame["noise"] * 4, frame["noise"]))
    (tmp_path / "space.yaml").write_text("{logistic: null, naive_bayes: null}")
    model = {"family": "auto", "inputs": ["clinical"], "space": str(tmp_path / "space.yaml")}
    study = study_of(frame, tmp_path, name="extended", evaluation=LOCKED, models={"table": model})
    aucs = [
        alzray.run(study, tmp_path / "out", {"models.table.trials": trials}).metrics["models"]["best"]["auc"]["value"]
        for trials in (1, 2)
    ]
    client = open_client()
    runs = [client.get_run(client.get_model_version("extended", version).run_id) for version in "12"]
    assert [run.data.metrics["auc"] for run in runs] == aucs and aucs[0] < aucs[1]


def test_a_new_seed_or_row_order_keeps_the_locked_subjects_and_counts_as_another_use(tmp_path):
    first = alzray.run(study_of(cohort(), tmp_path, name="seeds", evaluation=LOCKED), tmp_path / "first")
    assert alzray.promote("seeds", 1).promoted
    resorted = study_of(cohort().sample(frac=1, random_state=0), tmp_path, name="seeds", evaluation=LOCKED)
    second = alzray.run(resorted, tmp_path / "second", {"evaluation.seed": 5})
    tested = [set(pd.read_csv(result.folder / "predictions.csv")["subject"]) for result in (first, second)]
    assert tested[0] == tested[1]
    decision = alzray.promote("seeds", 2)
    assert decision.promoted and "held-out subjects: +0.000" in decision.findings[-1].replace("-0.000", "+0.000")
    assert "use 3 of this test set" in decision.findings[-1]
    assert alzray.compare([first.folder, second.folder])["Visits"].tolist() == [120] * 4
    alzray.run(resorted, tmp_path / "third", {"evaluation.test_seed": 5})
    assert "cannot be compared" in alzray.promote("seeds", 3).findings[-1]
    uses = [value for key, value in open_client().get_registered_model("seeds").tags.items() if "uses" in key]
    assert uses == ["4"]


def test_later_visits_are_not_paired_with_earlier_ones_and_a_rollback_follows_a_move_by_hand(tmp_path):
    study = study_of(cohort().assign(visit=["bl", "m24"] * 150), tmp_path, name="visits", evaluation=LOCKED)
    folders = [alzray.run(study, tmp_path / visit, {"filter.visit": visit}).folder for visit in ("bl", "m24")]
    assert alzray.promote("visits", 1).promoted
    assert "tested on different visits" in alzray.promote("visits", 2).findings[-1]
    with pytest.raises(InputError, match="differ in `filter` or `baseline_by`"):
        alzray.compare(folders)

    open_client().set_registered_model_alias("visits", "champion", "2")
    assert [alzray.rollback("visits"), alzray.rollback("visits")] == ["1", None]


def test_a_model_holds_its_studys_latest_rules_and_no_list_of_people(tmp_path):
    frame = cohort().assign(RID=np.arange(300) // 2 + 7000)
    study = study_of(frame, tmp_path, name="rules", evaluation=LOCKED, filter={"RID": list(range(7000, 7140))})
    first = alzray.run(study, tmp_path / "out")
    assert "RID" not in (bundle_of(first.models["best"]) / "model.json").read_text()
    classes = {"CN": ["CN"], "AD": ["AD", "Dementia"]}
    changed = alzray.run(study, tmp_path / "out", {"label.classes": classes}, overwrite=True)
    assert "Dementia" in (bundle_of(changed.models["best"]) / "model.json").read_text()


def test_a_model_that_calls_everyone_ill_is_not_promoted_however_well_it_ranks(tmp_path):
    outside = cohort(seed=1)
    outside.assign(marker=outside["marker"] + 5).to_csv(tmp_path / "outside.csv", index=False)
    evaluation = {"test": {"cohort": str(tmp_path / "outside.csv")}, "inner_folds": 2}
    result = alzray.run(study_of(cohort(), tmp_path, name="shifted", evaluation=evaluation), tmp_path / "out")
    assert result.metrics["comparisons"]["best"]["beats_controls"]
    assert result.metrics["models"]["best"]["specificity"]["value"] < 0.05
    assert "its calls are not shown to beat chance" in result.report.read_text()
    decision = alzray.promote("shifted", 1)
    assert not decision.promoted and decision.findings[0].startswith("caution: In the test cohort, marker lies far")
    assert decision.findings[1].startswith("FAILS: balanced accuracy at its own threshold, on the study's test cohort")


def test_a_cohort_is_used_without_a_champion_and_its_failed_rows_count(tmp_path):
    frame, outside = (cohort(seed).rename(columns={"noise": "MMSE"}) for seed in (0, 1))
    frame["copy"], outside["copy"] = ((own["dx"] == "AD") + own["MMSE"] / 4 for own in (frame, outside))
    inputs = {"clinical": {"kind": "table", "columns": ["MMSE", "copy"], "intended": ["copy"]}}
    alzray.run(study_of(frame, tmp_path, name="outside", evaluation=LOCKED, inputs=inputs), tmp_path / "out")

    def promoted_on(rows):
        rows.to_csv(tmp_path / "new.csv", index=False)
        return alzray.promote("outside", 1, cohort=tmp_path / "new.csv")

    with pytest.raises(InputError, match="no such file"):
        alzray.promote("outside", 1, cohort=tmp_path / "absent.csv")
    assert not promoted_on(outside.assign(dx=outside["dx"].to_numpy()[::-1])).promoted
    decision = promoted_on(outside.assign(copy=outside["copy"].where(outside.index >= 200, "pending")))
    assert not decision.promoted
    assert "answered 100 of the 300 visits of the cohort new.csv. 200 failed (100 CN, 100 AD)" in str(decision.findings)
    decision = promoted_on(outside)
    assert decision.promoted and decision.findings[-1].startswith("passes: AUC on the cohort new.csv")
    assert "names copy as intended" in decision.findings[0] and "The inputs include MMSE" in decision.findings[1]


def test_a_study_cannot_take_the_name_of_anothers_model(tmp_path):
    alzray.run(study_of(people(), tmp_path, name="base", evaluation=LOCKED), tmp_path / "base")
    with pytest.raises(InputError, match="'base-table' is taken by another study's model 'table'"):
        alzray.run(study_of(people(seed=1), tmp_path, name="base-table", evaluation=LOCKED), tmp_path / "other")
    assert len(open_client().search_model_versions("name LIKE 'base-table%'")) == 1


def test_one_subject_with_many_visits_counts_once(tmp_path):
    frame, rng = people(80, visits=1), np.random.default_rng(0)
    frame.loc[1, "marker"] = -3
    many = pd.concat([frame, frame.iloc[[1] * 200].assign(marker=rng.normal(-3, 0.01, 200).round(3))])
    models = {name: {"family": name, "inputs": ["clinical"]} for name in ("logistic", "knn")}
    once, often = (
        alzray.run(study_of(own, tmp_path, name=f"visits{len(own)}", models=models), tmp_path / str(len(own)))
        for own in (frame, many)
    )
    for name in models:
        for metric, tolerance in (("auc", 0.02), ("balanced_accuracy", 0.04)):
            expected = once.metrics["models"][name][metric]["value"]
            assert often.metrics["models"][name][metric]["value"] == pytest.approx(expected, abs=tolerance)
    assert alzray.load_model(often.models["best"]).predict(frame)["threshold"][0] == pytest.approx(0.5)


def test_models_are_stored_where_the_stores_other_users_can_reach_them(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql+psycopg2://lab:secret@database/mlflow")
    with pytest.raises(InputError, match=r"://database/mlflow, which holds no files.*ALZRAY_ARTIFACTS"):
        alzray.run(study_of(people(), tmp_path), tmp_path / "out")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    assert artifact_location("study") is None
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/shared.db")
    assert artifact_location("study") == (tmp_path / "artifacts/study").as_uri()
    monkeypatch.setenv("ALZRAY_ARTIFACTS", "s3://lab/models/")
    assert artifact_location("study") == "s3://lab/models/study"
