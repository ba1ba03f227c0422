import json
import shutil
import time

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image
from sklearn.metrics import roc_auc_score

import alzray
from alzray.basics.errors import InputError
from alzray.registry.store import open_client
from alzray.store.place import Place
from alzray.study.folder import locked, read_state
from alzray.synthetic.speech import synthetic_speech
from helpers import people, study_of, with_pictures

COVARIATES = {"age": "age", "sex": "sex"}


def records(folder):
    return {path: path.stat().st_mtime_ns for part in ("fits", "trials") for path in (folder / "work" / part).glob("*")}


def test_a_study_resumes_extends_and_is_never_overwritten_unasked(tmp_path):
    frame, out = people(), tmp_path / "out"
    study = study_of(
        frame, tmp_path, name="resumed", models={"table": {"family": "logistic", "inputs": ["clinical"], "trials": 2}}
    )
    first, done = alzray.run(study, out), records(out)
    tested = pd.read_csv(out / "predictions.csv").query("model == 'table'")
    by_fold = [roc_auc_score(rows["label"] == "AD", rows["p_AD"]) for _, rows in tested.groupby("fold")]
    assert first.metrics["models"]["table"]["auc"]["value"] == pytest.approx(np.mean(by_fold))
    assert list(frame["id"][tested["row"]]) == list(tested["subject"])
    assert alzray.run(out / "resolved-study.yaml", out) == first and records(out) == done
    alzray.run(study, out, {"models.table.trials": 3})
    assert records(out).items() >= done.items() and len(list((out / "work/trials").glob("*"))) == 4 * 3
    client = open_client()
    runs = client.search_runs([client.get_experiment_by_name("resumed").experiment_id])
    parents = {run.info.run_id: run.info.run_name for run in runs}
    assert sorted(parents.get(run.data.tags.get("mlflow.parentRunId"), "") for run in runs) == [
        "",
        *["resumed"] * 3,
        *["table: trials and fits"] * 12,
    ]
    assert len(list((out / "tensorboard").glob("table fold * search"))) == 4
    (out / "figures/mine.svg").write_text("mine")
    frame["marker"] = frame["noise"][::-1].to_numpy()
    with pytest.raises(InputError, match="the data changed"):
        alzray.run(study_of(frame, tmp_path, name="resumed", models=study["models"]), out)
    assert alzray.run(study, out, overwrite=True).metrics["models"]["table"]["auc"]["value"] < 0.7 < np.mean(by_fold)
    assert (out / "figures/mine.svg").exists()


def test_a_busy_or_foreign_folder_is_refused(tmp_path):
    study = study_of(people(), tmp_path)
    with locked(Place(tmp_path)), pytest.raises(InputError, match="another run is writing"):
        alzray.run(study, tmp_path)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="not a study folder"):
        alzray.run(study, tmp_path, overwrite=True)


def test_bad_files_are_excluded_until_they_are_too_many(tmp_path):
    frame = with_pictures(people(visits=1), tmp_path)
    for row in range(3):
        (tmp_path / f"pictures/{row}.png").write_text(f"not a picture {row}")
    study = study_of(frame, tmp_path, name="excluding")
    study["inputs"]["picture"] = {"kind": "image", "column": "picture"}
    study["models"] |= {
        "eye": {"family": "logistic", "inputs": ["picture"]},
        "both": {"family": "stack", "members": ["table", "eye"]},
    }
    with pytest.raises(InputError, match="3 of 60 files are unusable"):
        alzray.run(study, tmp_path / "out", {"max_excluded_share": 0.04})
    out = alzray.run(study, tmp_path / "out").folder
    excluded = pd.read_csv(out / "excluded.csv")
    assert list(excluded["row"]) == [0, 1, 2] and excluded["reason"].str.contains("not a picture").all()
    assert pd.read_csv(out / "predictions.csv")["model"].value_counts()[["table", "eye", "both"]].tolist() == [
        60,
        57,
        60,
    ]


def test_one_picture_in_two_formats_under_two_subjects_is_refused(tmp_path):
    frame = with_pictures(people(visits=1), tmp_path)
    Image.open(tmp_path / "pictures/0.png").save(tmp_path / "copy.bmp")
    frame.loc[9, "picture"] = "copy.bmp"
    with pytest.raises(InputError, match=r"under two subjects: pictures/0.png \(person000\) and copy.bmp"):
        alzray.run(
            study_of(frame, tmp_path, inputs={"clinical": {"kind": "image", "column": "picture"}}), tmp_path / "out"
        )


def test_a_stack_of_different_people_is_refused(tmp_path):
    frame = people(120, visits=1)
    frame.loc[:59, "marker"] = frame.loc[60:, "noise"] = np.nan
    inputs = {column: {"kind": "table", "columns": [column]} for column in ("marker", "noise")}
    models = {column: {"family": "logistic", "inputs": [column]} for column in inputs}
    with pytest.raises(InputError, match="nothing to stack"):
        alzray.run(
            study_of(
                frame, tmp_path, inputs=inputs, models=models | {"s": {"family": "stack", "members": list(inputs)}}
            ),
            tmp_path / "out",
        )


@pytest.mark.parametrize("control", ["demographics", "missingness", "shuffled"])
def test_each_gating_control_catches_its_planted_fault(tmp_path, control):
    frame = people(120, visits=1, effect=0)
    ill = frame["dx"] == "AD"
    if control == "demographics":
        frame["age"] += 10 * ill
        frame["marker"] = frame["age"] + frame["noise"]
    elif control == "missingness":
        frame["marker"] = frame["marker"].where(~ill | (frame.index % 10 == 1))
    study = study_of(
        frame,
        tmp_path,
        name=control,
        covariates=COVARIATES,
        models={"table": {"family": "naive_bayes", "inputs": ["clinical"]}},
    )
    metrics = alzray.run(study, tmp_path / "out").metrics
    comparison = metrics["comparisons"]["best"]
    assert not comparison["controls"][control]["beaten"] and not comparison["beats_controls"]
    assert (
        (metrics["models"]["best"]["auc"]["low"] > 0.5)
        == (metrics["controls"][control]["auc"]["low"] > 0.5)
        == (control != "shuffled")
    )
    assert not alzray.promote(control, 1).promoted


@pytest.mark.long
@pytest.mark.parametrize("hum", [0.01, 0])
def test_the_silence_control_catches_a_hum_and_only_a_hum(tmp_path, hum):
    frame, rng = people(80, visits=1), np.random.default_rng(0)
    for row, label in enumerate(frame["dx"]):
        wave = synthetic_speech(0.9, 110 + 80 * (label == "AD"), rng, seconds=4)
        soundfile.write(
            tmp_path / f"{row}.wav", wave + hum * (label == "AD") * np.sin(np.arange(len(wave)) / 25), 16_000
        )
    study = study_of(
        frame.assign(wav=[f"{row}.wav" for row in frame.index]),
        tmp_path,
        name="hum",
        inputs={"clinical": {"kind": "speech", "column": "wav"}},
    )
    metrics = alzray.run(study | {"grid": {"inputs.clinical.mfcc": [13, 20]}}, tmp_path / "out").metrics
    silence, chance = (metrics["controls"][name]["auc"] for name in ("silence-clinical@20", "shuffled"))
    assert metrics["models"]["best"]["auc"]["value"] > 0.95
    assert silence["value"] > 0.95 if hum else chance["low"] < silence["value"] < chance["high"]


def test_a_gating_control_that_cannot_run_blocks_promotion(tmp_path):
    frame = people(visits=1, effect=2.5)
    study = study_of(
        frame.assign(age=frame["age"].where(frame["dx"] == "CN")), tmp_path, name="ageless", covariates={"age": "age"}
    )
    assert "demographics" in alzray.run(study, tmp_path / "out").metrics["skipped_controls"]
    assert alzray.promote("ageless", 1).findings[-1] == "FAILS: the demographics control could not be run"


@pytest.mark.long
def test_a_grid_with_three_classes_tasks_and_refitted_permutations(tmp_path):
    tasks = {
        "all": {"label.classes": ["CN", "MCI", "AD"]},
        "ends": {"label.classes": ["CN", "AD"], "controls.full_permutations": 19},
    }
    grid = {"task": tasks, "inputs.clinical.columns": ["noise", "marker"]}
    result = alzray.run(
        study_of(people(90, effect=1.2, classes=("CN", "MCI", "AD")), tmp_path, name="grid", grid=grid),
        tmp_path / "out",
    )
    three, two = result.tasks["all"], result.tasks["ends"]
    assert {fold["chose"] for fold in json.loads((three.folder / "choices.json").read_text())["table"].values()} == {
        "table@marker"
    }
    assert three.models == {"table": "models:/grid-all-table/1", "best": "models:/grid-all/1"}
    assert np.sum(three.metrics["stages"]["best"]["stage2"]["confusion_matrix"]["value"]) == 120
    assert two.metrics["comparisons"]["best"]["controls"]["shuffled"]["p_value"] == 1 / 20
    assert "Grid of table" in three.report.read_text() and "ends/report.html" in result.report.read_text()


@pytest.mark.long
@pytest.mark.parametrize("workers", [1, 2])
def test_a_network_is_searched_with_one_worker_per_trial_or_several(tmp_path, workers):
    (tmp_path / "space.yaml").write_text("learning_rate: {log: [0.000001, 0.01]}")
    model = {
        "family": "own_network:Small",
        "inputs": ["clinical"],
        "params": {"epochs": 9},
        "space": str(tmp_path / "space.yaml"),
    }
    study = study_of(
        with_pictures(people(visits=1), tmp_path),
        tmp_path,
        name=f"tuned{workers}",
        inputs={"clinical": {"kind": "image", "column": "picture"}},
        models={"own": model | {"trials": 12 if workers == 1 else 1}},
        evaluation={"inner_folds": 2},
        resources={"workers": workers},
    )
    result = alzray.run(study, tmp_path / "out")
    epochs = [
        len(json.loads(file.read_text()).get("curve", []))
        for file in (result.folder / "work/fits").glob("*/facts.json")
    ]
    assert bool({1, 3} & set(epochs)) == (workers == 1) and 9 in epochs
    client = open_client()
    (refit,) = client.search_runs(
        [client.get_experiment_by_name(f"tuned{workers}").experiment_id], "run_name = 'own fold 0'"
    )
    assert len(client.get_metric_history(refit.info.run_id, "loss")) == 9


@pytest.mark.long
def test_the_file_commands_share_quality_control_and_keep_the_users_verdicts(data, tmp_path):
    good = sorted((data / "ixi-2mm/t1").iterdir())[-1]
    scans = [shutil.copyfile(good, tmp_path / "good.nii.gz"), tmp_path / "flipped.nii.gz", tmp_path / "absent.nii"]
    scan = alzray.read_scan(good)
    alzray.mri.read.write_scan(type(scan)(scan.data[::-1], scan.affine), scans[1])
    out, coarse = tmp_path / "out", {"spacing_mm": 4}
    problems = alzray.preprocess_scans(scans, out, coarse)
    assert (
        problems["good"] == ""
        and "failed quality control" in problems["flipped"]
        and "no such file" in problems["absent"]
    )
    assert sorted(file.name for file in out.glob("*.gz")) == ["good_mask.nii.gz", "good_mni.nii.gz"]
    assert np.allclose(alzray.read_scan(out / "good_mask.nii.gz").affine, scan.affine, atol=1e-4)
    table = pd.read_csv(out / "qc.csv")
    assert list(table["scan"]) == [str(path) for path in scans[::-1]]
    table.assign(verdict=["", "Pass", "fail"]).to_csv(out / "qc.csv", sep=";", decimal=",", index=False)
    alzray.preprocess_scans(scans[2:], out, coarse)
    problems = alzray.preprocess_scans(scans, out, coarse)
    assert (
        problems["flipped"] == ""
        and "the user's verdict" in problems["good"]
        and not (out / "good_mni.nii.gz").exists()
    )
    assert alzray.segment_scans(scans[:1], tmp_path / "segmented") == {"good": ""}
    with pytest.raises(InputError, match="has results named good from"):
        alzray.segment_scans([shutil.copyfile(good, out / "good.nii.gz")], tmp_path / "segmented")
    alzray.segment_scans(scans[2:], tmp_path / "segmented")
    assert 5 < pd.read_csv(tmp_path / "segmented/volumes.csv")["total_ml"][0] < 11
    assert set(np.unique(alzray.read_scan(tmp_path / "segmented/good_hippocampus.nii.gz").data)) == {0, 1, 2}
    picture = data / "oasis1-slices/axial/OAS1_0001_MR1_a.jpg"
    alzray.sonify_files(
        [scans[0], picture], tmp_path / "sound", {"mri": coarse | {"preset": None}, "slices": {"planes": "axial"}}
    )
    wave, rate = soundfile.read(tmp_path / "sound/OAS1_0001_MR1_a.wav")
    np.testing.assert_allclose(wave, alzray.sonify(alzray.read_picture(picture)), atol=1e-4)
    assert rate == 16_000 and len(list((tmp_path / "sound").glob("good_axial_*.wav"))) == 9


def test_a_cascades_first_stage_is_reported_the_same_whatever_its_second(tmp_path):
    study = study_of(people(90, classes=("CN", "MCI", "AD")), tmp_path, name="stages")
    study["label"]["classes"] = ["CN", "MCI", "AD"]
    study["inputs"] = {name: {"kind": "table", "columns": [name]} for name in ("marker", "noise")}
    study["models"] = {"two": {"family": "hlm1", "inputs": ["marker", "noise"], "params": {"stage1": "logistic"}}}
    study["grid"] = {"models.two.params.biomarkers": ["volume", "csf"], "models.two.params.stage2": ["naive_bayes"]}
    stages = alzray.run(study, tmp_path / "out").metrics["stages"]
    by_volume, by_noise = stages["two@volume"], stages["two@csf"]
    for key in ("auc", "accuracy", "sensitivity"):
        assert by_volume["stage1"][key] == by_noise["stage1"][key] == stages["two"]["stage1"][key]
    assert by_volume["stage2"]["auc"]["value"] > by_noise["stage2"]["auc"]["value"] + 0.15


def test_a_finished_study_is_not_run_again_unless_something_has_changed(tmp_path, capsys):
    study = study_of(people(), tmp_path, name="untouched")

    def is_skipped(changes=None):
        result = alzray.run(study, tmp_path / "out", changes)
        assert result == first or changes
        return "nothing has changed" in capsys.readouterr().err

    first = alzray.run(study, tmp_path / "out")
    assert is_skipped()
    (tmp_path / "out/figures/confusion-matrices.svg").unlink()
    assert not is_skipped() and is_skipped()
    open_client().delete_registered_model("untouched")
    assert not is_skipped() and open_client().get_model_version("untouched", "1")
    shutil.rmtree(tmp_path / "out/work")
    assert not is_skipped() and is_skipped()
    with open(study["cohort"], "a") as cohort:
        cohort.write("unlabelled,,70,F,north,0,0\n")
    assert not is_skipped() and "unlabelled" in (tmp_path / "out/excluded.csv").read_text()
    assert not is_skipped({"evaluation.prevalence": 0.3})


def test_a_finished_grid_is_not_run_again(tmp_path, capsys):
    study = study_of(people(), tmp_path, name="untouched-grid", grid={"evaluation.seed": [1, 2]})
    first = alzray.run(study, tmp_path / "out")
    assert alzray.run(study, tmp_path / "out") == first
    assert capsys.readouterr().err.count("nothing has changed") == 2


def test_a_run_against_another_registry_is_not_taken_for_the_embedded_ones(tmp_path, monkeypatch):
    study = study_of(people(), tmp_path, name="two-registries")
    first = alzray.run(study, tmp_path / "out")
    assert "stamp" in read_state(Place(first.folder))
    monkeypatch.setattr("alzray.commands.run.embedded_file", lambda: None)  # as with a server
    alzray.run(study, tmp_path / "out")
    assert "stamp" not in read_state(Place(first.folder))


@pytest.mark.parametrize(
    "resources", [{"workers": 4000}, {"workers": 4000, "gpus_per_worker": 1}, {"cpus_per_worker": 4000}]
)
def test_more_resources_than_the_cluster_can_have_are_refused_at_once(engine, tmp_path, resources):
    started = time.monotonic()
    with pytest.raises(InputError, match="the cluster can have at most"):
        alzray.run(study_of(people(), tmp_path, resources=resources), tmp_path / "out")
    assert time.monotonic() - started < 60 and not (tmp_path / "out/work").exists()
