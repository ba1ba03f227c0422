"""Records go by versions and libraries, and a stored model gets the inputs that it was trained on or says so."""

import json
import shutil

import numpy as np
import pytest

import alzray
from alzray.basics import installed
from alzray.inputs.kinds.image import ImageInput
from alzray.models.classic import Classic
from alzray.models.families.logistic import Logistic
from alzray.mri import pictures
from alzray.registry.versions import bundle_of
from alzray.stages import unchanged
from helpers import people, study_of, with_pictures


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    frame = with_pictures(people(30, visits=1), folder)
    study = study_of(frame, folder, name="versions", inputs={"clinical": {"kind": "image", "column": "picture"}})
    uri = alzray.run(study, folder / "out").models["best"]
    return uri, folder / "cohort.csv", alzray.predict(uri, folder / "cohort.csv")["p_AD"]


@pytest.fixture
def upgrade(monkeypatch):
    release = installed.library_version

    def to_99(library):
        monkeypatch.setattr(installed, "library_version", lambda name: "99" if name == library else release(name))

    return to_99


def test_a_fit_is_reused_until_its_version_or_a_library_of_its_own_changes(tmp_path, monkeypatch, upgrade):
    study = study_of(people(), tmp_path, name="refitted", evaluation={"inner_folds": 2})

    def records():
        alzray.run(study, tmp_path / "out")
        return len(list((tmp_path / "out/work/fits").iterdir()))

    once = records()
    upgrade("xgboost")
    assert records() == once
    upgrade("scikit-learn")
    assert records() == 2 * once
    monkeypatch.setattr(Classic, "version", Classic.version + 1)
    monkeypatch.setattr(unchanged, "PACKAGE", tmp_path)  # a new version comes in other files
    assert records() == 3 * once


def test_after_an_upgrade_that_changes_nothing_a_model_predicts_as_before(finished, upgrade, capfd):
    uri, cohort, expected = finished
    upgrade("pillow")
    np.testing.assert_allclose(alzray.predict(uri, cohort)["p_AD"], expected)
    assert "Caution" not in capfd.readouterr().err


def test_after_an_upgrade_that_changes_an_input_a_model_is_refused(finished, upgrade, monkeypatch):
    read_picture = pictures.read_picture
    monkeypatch.setattr(pictures, "read_picture", lambda *given, **options: read_picture(*given, **options) ** 1.2)
    upgrade("pillow")
    with pytest.raises(
        alzray.InputError, match=r"its input 'clinical' as in training: pillow [\d.]+ is now 99.*pillow=="
    ):
        alzray.load_model(finished[0])


def test_another_version_of_an_input_is_refused_unless_the_kind_can_serve_it(finished, monkeypatch):
    uri, cohort, expected = finished
    monkeypatch.setattr(ImageInput, "version", 3)
    with pytest.raises(alzray.InputError, match="trained on version 2 of the kind image, and version 3 is installed"):
        alzray.load_model(uri)
    monkeypatch.setattr(ImageInput, "as_of", lambda self, version: self if version == "2" else None)
    np.testing.assert_allclose(alzray.predict(uri, cohort)["p_AD"], expected)


def test_a_model_without_probes_says_that_it_cannot_be_checked(finished, upgrade, tmp_path, capfd):
    shutil.copytree(bundle_of(finished[0]).parents[1], tmp_path / "model")
    (tmp_path / "model/MLmodel").touch()
    stored = json.loads((file := tmp_path / "model/data/bundle/model.json").read_text())
    del stored["trained"]
    file.write_text(json.dumps(stored | {"format": 1}))
    alzray.load_model(str(tmp_path / "model"))
    assert "Caution" not in capfd.readouterr().err
    upgrade("pillow")
    alzray.load_model(str(tmp_path / "model"))
    assert "is now 99. It holds no probe, so it cannot be checked that its input 'clinical'" in capfd.readouterr().err


def test_a_fit_opens_under_another_version_only_if_that_predicts_the_same(finished, monkeypatch, upgrade, capfd):
    upgrade("scikit-learn")
    monkeypatch.setattr(Logistic, "version", Logistic.version + 1)
    with pytest.raises(alzray.InputError, match="the installed one predicts otherwise"):
        alzray.load_model(finished[0])
    monkeypatch.setattr(Logistic, "predicts_as_since", Logistic.version - 1, raising=False)
    alzray.load_model(finished[0])
    assert "Caution: since this model was fitted, scikit-learn" in capfd.readouterr().err
    monkeypatch.setattr(Logistic, "version", 0)
    with pytest.raises(alzray.InputError, match="newer than the installed one"):
        alzray.load_model(finished[0])
