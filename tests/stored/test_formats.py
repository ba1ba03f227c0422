"""What a release stored must open in every later one. Each `format-N` was written by the release that had it, from the
synthetic cohort beside it, and is never regenerated.
"""

from pathlib import Path

import pandas as pd
import pytest

import alzray
from alzray.predictor.bundle import MODEL_FORMAT
from alzray.predictor.predictor import Predictor
from alzray.workflow.folder import FOLDER_FORMAT

STORED = sorted(Path(__file__).parent.glob("format-*"))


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
