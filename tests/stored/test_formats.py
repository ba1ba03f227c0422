"""What a release stored must open in every later one. Each `format-N` was written by the release that had it, from the
synthetic cohort beside it, and is never regenerated.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import alzray
from alzray.inputs.probes import as_the_model_knew_them
from alzray.predictor.bundle import Bundle
from alzray.predictor.formats import MODEL_FORMAT
from alzray.predictor.predictor import Predictor
from alzray.study.folder import FOLDER_FORMAT
from helpers import people, study_of

STORED = sorted(Path(__file__).parent.glob("format-*"))
IDENTITY_IN_FORMAT_1 = {
    "study": "0db2c09a2c2208abedd87d7c365e9902",
    "data": "632ca788a9082a0393cab4b003741b4a",
    "folds": "3c2b106a3fd41a40b203e64a5487da23",
}


def test_todays_formats_have_a_sample():
    assert f"format-{max(MODEL_FORMAT, FOLDER_FORMAT)}" in [folder.name for folder in STORED]


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_model_predicts_as_its_study_did(folder):
    expected = pd.read_csv(folder / "study/predictions.csv").query("model == 'fused'")["p_AD"]
    assert Predictor(folder / "model").predict(folder / "tested.csv")["p_AD"].tolist() == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_study_can_be_compared(folder):
    stored = pd.read_json(folder / "study/metrics.json", typ="series")["models"]
    table = alzray.compare([folder / "study"]).set_index("Model")["AUC"]
    assert {name: table[name][:5] for name in stored} == {n: f"{m['auc']['value']:.3f}" for n, m in stored.items()}


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_model_takes_an_empty_cell_for_a_typical_one(folder):
    rows = pd.read_csv(folder / "tested.csv")
    rows["picture"] = [str(folder / file) for file in rows["picture"]]
    model = Predictor(folder / "model")
    typical = model.models["logistic"][0].encoder.state["mean" if folder.name == "format-1" else "fill"][0]
    assert typical > 0.5
    blank, filled = (model.predict(rows.assign(marker=cell)) for cell in ("", typical))
    assert blank["p_AD"].tolist() == pytest.approx(filled["p_AD"].tolist(), abs=1e-5)
    assert blank["filled"].str.startswith("marker").all()


def test_format_1_scans_keep_the_head_size_and_the_orientation_that_the_model_learnt(tmp_path):
    stored = json.loads((STORED[0] / "model/model.json").read_text())
    scan = {"kind": "mri", "column": "t1", "orientation": "ASL"}
    stored["inputs"] = {"t1": scan, "small": {"kind": "hippocampus", "source": "t1"}}
    (tmp_path / "model.json").write_text(json.dumps(stored))
    bundle = Bundle.open(tmp_path)
    inputs = as_the_model_knew_them(bundle.inputs, bundle.trained)
    assert inputs["small"].head_size == "scaled_template" and inputs["t1"].overrule_header


def test_a_format_1_study_folder_is_still_the_same_study_and_can_be_run_again(tmp_path):
    """The state is what format 1 wrote for this study."""
    out, study = tmp_path / "out", study_of(people(), tmp_path, name="earlier")
    shutil.copytree(STORED[0] / "study", out)
    state = json.loads((out / "state.json").read_text())
    (out / "state.json").write_text(json.dumps(state | {"identity": IDENTITY_IN_FORMAT_1}))
    with pytest.raises(alzray.InputError, match=r"Set `evaluation\.test_seed`"):
        alzray.run(study, out, {"evaluation.seed": 3, "evaluation.test.fraction": 0.2}, overwrite=True)
    assert set(alzray.run(study, out).metrics["models"]) == {"table", "best"}
    assert json.loads((out / "state.json").read_text())["format"] == FOLDER_FORMAT
