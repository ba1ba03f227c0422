"""No command replaces an input, or a file that alzray did not write; and other users cannot read alzray's own."""

import os
import shutil
import stat

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import alzray
from alzray.basics.errors import InputError
from alzray.basics.home import private_folder
from alzray.commands.features import features_to_file
from alzray.commands.predict import predict_to_file
from alzray.inputs.prepare import prepare
from alzray.mri.read import write_scan
from alzray.mri.resample import shrink
from alzray.mri.template import template
from alzray.predictor.subjects import describe_subjects
from alzray.stages.result_files import write_exclusions
from alzray.store.outputs import Outputs
from alzray.store.place import Place
from helpers import people, study_of, with_pictures

IN_MNI = {"done_by": "cat12", "spacing_mm": 8}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    study = study_of(people(), folder, name="outputs")
    return folder, study, alzray.run(study, folder / "out")


def test_predict_replaces_only_its_own_unchanged_result(finished, tmp_path):
    folder, _, result = finished
    model = alzray.load_model(result.models["best"])
    people(seed=1).to_csv(new := tmp_path / "new.csv", index=False)
    refusals = {folder / "cohort.csv": "was not written by alzray", new: "is one of this command's inputs"}
    for out, reason in (refusals | {result.folder / "predictions.csv": "is a result of alzray run"}).items():
        before = out.read_bytes()
        with pytest.raises(InputError, match=reason):
            predict_to_file(model, new, out)
        assert out.read_bytes() == before
    for _ in range(2):
        predict_to_file(model, new, out := tmp_path / "predicted.csv")
    out.write_text(out.read_text() + "checked on Monday")
    with pytest.raises(InputError, match="has been changed since alzray wrote it"):
        predict_to_file(model, new, out)


def test_a_result_does_not_take_the_name_of_another_format(tmp_path):
    with pytest.raises(InputError, match=r"Name a \.csv file"):
        features_to_file(tmp_path / "study.yaml", tmp_path / "features.XLSX", {})


def test_overwrite_spares_an_input_and_a_users_file_in_the_study_folder(finished):
    folder, study, result = finished
    own = (file := result.folder / "controls.csv").read_bytes()
    file.write_bytes(cohort := (folder / "cohort.csv").read_bytes())
    with pytest.raises(InputError, match=r"controls\.csv is one of this command's inputs"):
        alzray.run(study | {"cohort": str(file)}, result.folder, {"evaluation.seed": 1}, overwrite=True)
    with pytest.raises(InputError, match=r"controls\.csv has been changed"):
        alzray.run(study, result.folder, {"evaluation.seed": 1}, overwrite=True)
    assert file.read_bytes() == cohort and (result.folder / "metrics.json").exists()
    file.write_bytes(own)
    (result.folder / "tensorboard").mkdir(exist_ok=True)
    (notes := result.folder / "tensorboard/notes.txt").write_text("mine")
    alzray.run(study, result.folder, {"evaluation.fold_table": str(result.folder / "folds.csv")})
    assert notes.exists()


def test_a_grid_spares_a_users_report(finished, tmp_path):
    study = finished[1] | {"grid": {"evaluation.seed": [1]}}
    alzray.run(study, tmp_path)
    (tmp_path / "report.html").write_text("mine")
    for out, reason in ((tmp_path, r"report\.html has been changed"), (finished[2].folder, "holds a single study")):
        with pytest.raises(InputError, match=reason):
            alzray.run(study, out, overwrite=True)


@pytest.fixture
def scans(tmp_path):
    for name in ("s01", "s02"):
        write_scan(shrink(template(), 5 if name == "s01" else 6), tmp_path / "scans [1]" / f"{name}.nii")
    return sorted((tmp_path / "scans [1]").iterdir())


@pytest.mark.parametrize("name", ["s01_mask.nii.gz", "qc.html"])
def test_preprocess_spares_a_users_file(scans, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} was not written by alzray"):
        alzray.preprocess_scans(scans, tmp_path, IN_MNI)
    assert (tmp_path / name).read_text() == "mine" and not (tmp_path / "s02_mni.nii.gz").exists()


def test_a_second_batch_keeps_the_first_in_the_quality_files(scans, tmp_path, monkeypatch):
    monkeypatch.chdir(scans[0].parent)
    alzray.preprocess_scans(["*1.nii"], tmp_path, IN_MNI)
    first = pd.read_csv(tmp_path / "qc.csv").assign(notes="moved a little")
    first.to_csv(tmp_path / "qc.csv", sep=";", decimal=",", index=False)
    alzray.preprocess_scans(["*2.nii"], tmp_path, IN_MNI)
    both = pd.read_csv(tmp_path / "qc.csv")
    assert len(both) == (tmp_path / "qc.html").read_text().count("<img") == 2
    pd.testing.assert_frame_equal(both[both["scan"] == str(scans[0])].reset_index(drop=True), first)
    alzray.preprocess_scans(["*.nii"], tmp_path, IN_MNI)
    assert pd.read_csv(tmp_path / "qc.csv")["notes"].dropna().tolist() == ["moved a little"]
    alzray.preprocess_scans([shutil.copyfile(scans[0], tmp_path / "moved.nii")], tmp_path, IN_MNI)
    assert pd.read_csv(tmp_path / "qc.csv")["notes"].dropna().tolist() == ["moved a little"] * 2


def test_a_file_that_is_edited_while_its_command_runs_is_the_users(tmp_path):
    with Outputs(Place(tmp_path), "run") as outputs:
        write_exclusions([], outputs)
        (tmp_path / "excluded.csv").write_text("asked the site")
    with pytest.raises(InputError, match="has been changed since alzray wrote it"):
        Outputs(Place(tmp_path), "run").claim(["excluded.csv"])


def test_sonify_spares_a_users_recording(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32), dtype=np.uint8)).save(tmp_path / "s01.png")
    (tmp_path / "s01.wav").write_text("an interview")
    with pytest.raises(InputError, match=r"s01\.wav was not written by alzray"):
        alzray.sonify_files([tmp_path / "s01.png"], tmp_path)
    for _ in range(2):
        assert alzray.sonify_files([tmp_path / "s01.png"], tmp_path / "sounds") == {"s01": ""}


def open_to_others(folder):
    """The files that another user could read, given the folder itself."""
    for path in folder.iterdir():
        if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            yield from open_to_others(path) if path.is_dir() else [path] * bool(path.stat().st_size)


def test_the_store_and_the_cache_are_closed_even_in_folders_that_are_open(tmp_path, monkeypatch):
    for name in ("home", "cache"):
        (tmp_path / name).mkdir(mode=0o755)
        monkeypatch.setenv(f"ALZRAY_{name.upper()}", str(tmp_path / name))
    frame = with_pictures(people(20, visits=1), tmp_path)
    study = study_of(frame, tmp_path, inputs={"clinical": {"kind": "image", "column": "picture"}})
    alzray.load_model(alzray.run(study, tmp_path / "out").models["best"])
    assert len(list((tmp_path / "cache").rglob("*.npy"))) == 20
    assert not [*open_to_others(tmp_path / "home"), *open_to_others(tmp_path / "cache")]
    assert stat.S_IMODE((tmp_path / "cache").stat().st_mode) == 0o755


def test_a_folder_that_a_group_shares_on_purpose_stays_open_to_it(tmp_path, monkeypatch):
    os.chmod(tmp_path, 0o2775)
    assert private_folder(tmp_path / "cache" / "mri").stat().st_mode & 0o777 == 0o770
    monkeypatch.setenv("ALZRAY_HOME", str(tmp_path))
    describe_subjects(["person"])
    assert (tmp_path / "subject.key").stat().st_mode & 0o777 == 0o660


def test_another_persons_scan_does_not_take_the_name_of_one_that_is_gone(scans, tmp_path):
    first, moved, other = (tmp_path / person / "T1.nii" for person in ("first", "moved", "other"))
    for file, scan in ((first, scans[0]), (other, scans[1])):
        file.parent.mkdir()
        shutil.copyfile(scan, file)
    out = tmp_path / "out"
    assert alzray.preprocess_scans(str(first), out, IN_MNI) == {"T1": ""}
    with pytest.raises(InputError, match="would replace"):
        alzray.preprocess_scans([tmp_path / "mistyped/T1.nii"], out, IN_MNI)
    first.parent.rename(moved.parent)
    with pytest.raises(InputError, match="would replace"):
        alzray.preprocess_scans([other], out, IN_MNI)
    alzray.preprocess_scans([moved], out, IN_MNI)
    assert pd.read_csv(out / "qc.csv")["scan"].tolist() == [str(moved)]
    moved.unlink()
    assert "no such file" in alzray.preprocess_scans([moved], out, IN_MNI)["T1"] and (out / "T1_mni.nii.gz").exists()
    with pytest.raises(InputError, match="would replace"):
        alzray.preprocess_scans([other], out, IN_MNI)


@pytest.mark.parametrize("verdicts", [["fail", ""], ["", "fail"], ["fail", "pass"]])
def test_a_scan_with_two_rows_is_failed_by_either(scans, tmp_path, verdicts):
    copies, out = [scans[0], shutil.copyfile(scans[0], tmp_path / "copy.nii")], tmp_path / "out"
    alzray.preprocess_scans(copies, out, IN_MNI)
    pd.read_csv(out / "qc.csv").assign(verdict=verdicts).to_csv(out / "qc.csv", index=False)
    assert all("verdict" in problem for problem in alzray.preprocess_scans(copies, out, IN_MNI).values())


def test_a_mask_that_is_corrected_while_scans_are_prepared_stays_the_users(scans, tmp_path, monkeypatch):
    alzray.preprocess_scans(scans[:1], tmp_path, IN_MNI)
    (mask,) = tmp_path.glob("*_mask.nii.gz")

    def correcting(*arguments, **options):
        mask.write_text("corrected")
        return prepare(*arguments, **options)

    monkeypatch.setattr("alzray.commands.scans.prepare", correcting)
    with pytest.raises(InputError, match="has been changed since"):
        alzray.preprocess_scans(scans[:1], tmp_path, IN_MNI | {"spacing_mm": 9})
    assert mask.read_text() == "corrected"


def test_sonify_keeps_no_sound_of_earlier_slices_or_of_a_picture_that_now_fails(scans, tmp_path):
    picture, out = tmp_path / "s01.png", tmp_path / "out"
    Image.fromarray(np.random.default_rng(0).integers(256, size=(32, 32), dtype=np.uint8)).save(picture)
    for plane in ("axial", "coronal"):
        slices = {"planes": plane, "select": "pixel_count", "count": 1}
        alzray.sonify_files([picture, scans[0]], out, {"mri": IN_MNI, "slices": slices})
        picture.write_text("damaged")
    (sound,) = out.glob("*.wav")
    assert "coronal" in sound.name
    Image.fromarray(np.eye(32, dtype=np.uint8)).save(picture)
    alzray.sonify_files([picture], out)
    picture.unlink()
    assert "no such file" in alzray.sonify_files([picture], out)["s01"] and (out / "s01.wav").exists()
    with pytest.raises(InputError, match=r"slices\.KEY=VALUE"):
        alzray.sonify_files([picture], out, {"slices": "coronal"})
