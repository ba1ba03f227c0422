"""Each paper's job from a synthetic download in its data set's layout, at a reduced size."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import timm
from safetensors.torch import save_file

import alzray
from alzray.audio.read import write_wav
from alzray.basics.text import read_yaml
from alzray.mri.read import write_scan
from alzray.synthetic.scans import synthetic_head
from alzray.synthetic.speech import synthetic_speech
from helpers import command

pytestmark = pytest.mark.long
JOBS = Path(__file__).parents[2] / "jobs"
STAGES = ("CN", "EMCI", "LMCI", "AD")
ONE_SPLIT = {"evaluation.test": {"fraction": 0.25}, "evaluation.inner_folds": 2, "controls.baselines": False}
SMALL_DSC = {"epochs": 1, "widths": [4, 4, 4], "blocks": [1, 1, 1]}
SMALL_PROTOCOLS = {
    "cross-validation": {"evaluation.test": {"folds": 2}, "evaluation.inner_folds": 2},
    "hold-out": {"evaluation.test": {"fraction": 0.25}, "evaluation.inner_folds": 2},
}


def imported(source, root):
    command("import", source, root, "--out", root.parent / f"{source}.csv")
    return str(root.parent / f"{source}.csv")


@pytest.fixture(scope="module")
def adni(engine, tmp_path_factory):
    root, generator = tmp_path_factory.mktemp("papers") / "download", np.random.default_rng(0)
    visits, fluid = [], []
    for rid in range(1, 21):
        stage, subject = rid % 4, f"00{rid % 3}_S_{rid:04d}"
        folder = root / "ADNI" / subject / "MPRAGE/2012-01-15_08_00_00.0" / f"I{rid}"
        write_scan(synthetic_head(stage / 6, generator), folder / f"ADNI_{subject}_MR_S1_I{rid}.nii")
        visit = {"RID": rid, "PTID": subject, "EXAMDATE": "2012-01-15", "DX_bl": STAGES[stage]}
        visit |= {"DX": ("CN", "MCI", "MCI", "Dementia")[stage], "AGE": round(generator.normal(74, 6), 1)}
        visit |= {"PTGENDER": generator.choice(["Female", "Male"]), "PTEDUCAT": generator.integers(8, 20)}
        visits.append(visit | {"APOE4": generator.integers(3), "MMSE": generator.integers(22, 31)})
        markers = np.array([1100 - 60 * stage, 250 + 15 * stage, 25 + stage]) * generator.uniform(0.7, 1.3, 3)
        fluid.append([rid, "2012-01-20", *markers.round(1), ""])
    pd.DataFrame(visits).to_csv(root / "ADNIMERGE.csv", index=False)
    columns = ["RID", "EXAMDATE", "ABETA42", "TAU", "PTAU", "COMMENT"]
    pd.DataFrame(fluid[1:], columns=columns).to_csv(root / "UPENNBIOMK.csv", index=False)
    return imported("adni", root)


@pytest.fixture
def run(monkeypatch, tmp_path):
    def job(name, cohort, changes):
        monkeypatch.setenv("COHORT", cohort)
        return alzray.run(JOBS / f"paper-{name}.yaml", tmp_path / name, changes)

    return job


def untrained(backbone, folder):
    """Weights in the backbone's own layout, since most cannot be downloaded where the tests run."""
    save_file(timm.create_model(backbone).state_dict(), folder / f"{backbone}.safetensors")
    return str(folder / f"{backbone}.safetensors")


def table(result, name):
    return pd.read_csv(result.folder / f"tables/{name}.csv")


def test_fuzzy_hybrid(adni, run, tmp_path):
    grid = read_yaml(JOBS / "paper-fuzzy-hybrid.yaml")["grid"]
    backbone = grid.pop("models.transfer.params.backbone")[0]
    changes = {"grid": grid, "inputs.t1.shape": [48, 64, 32], "inputs.fine.spacing_mm": 3, "inputs.coronal.count": 4}
    small = {"backbone": backbone, "weights": untrained(backbone, tmp_path), "side": 32, "fine_tune_epochs": 1}
    changes |= {f"models.transfer.params.{key}": value for key, value in (small | {"epochs": 1}).items()}
    for name in ("brain", "segmented"):
        changes |= {f"models.{name}.params.epochs": 2, f"models.{name}.params.widths": [4, 4]}
    result = run("fuzzy-hybrid", adni, ONE_SPLIT | changes)
    assert len(table(result, "grid-of-hlm1-accuracy")) == 13 and len(table(result, "grid-of-transfer-accuracy")) == 2
    assert "Accuracy of stage1" in table(result, "grid-of-hlm1-accuracy")
    assert pd.read_csv(result.folder / "excluded.csv")["reason"].tolist() == ["outside the filter on elecsys_abeta42"]
    assert "schedule = exponential, decay = 0.96" in result.report.read_text()


def test_fuzzy_ablation(adni, run):
    result = run("fuzzy-ablation", adni, ONE_SPLIT | {"inputs.t1.shape": [48, 64, 32]})
    assert set(result.tasks) == {"CN-AD", "MCI-AD"}
    found = table(result.tasks["CN-AD"], "grid-of-trees-accuracy")
    assert found["biomarkers"].tolist() == ["volume", "csf", "fuzzy_csf", "both", "fuzzy_both"]


def test_dsc_cnn(adni, run):
    changes = {"inputs.t1.shape": [32, 32, 32], "grid.protocol": SMALL_PROTOCOLS, "controls.baselines": False}
    for name in ("full", "mri_only", "concatenated", "no_attention"):
        changes |= {f"models.{name}.params.{key}": value for key, value in SMALL_DSC.items()}
    result = run("dsc-cnn", adni, changes).tasks["hold-out"]
    recalls = table(result, "accuracy-and-recall")
    assert "Recall of EMCI" in recalls and {"full", "mri_only", "concatenated", "no_attention"} <= set(recalls["Model"])
    assert all((result.folder / f"maps/full-attention-{stage.lower()}.nii.gz").is_file() for stage in STAGES)
    predicted = alzray.predict(result.models["full"], adni)
    assert predicted["problem"].eq("").all()


def test_dsc_cnn_on_adni_and_oasis(adni, run, tmp_path, monkeypatch):
    root, generator, rows = tmp_path / "download", np.random.default_rng(1), []
    for number, rating in enumerate([0, 0, 1, 2, 0.5], start=1):
        session = f"OAS1_{number:04d}_MR1"
        (folder := root / "disc1" / session / "RAW").mkdir(parents=True)
        head = synthetic_head(rating / 4, generator)
        as_stored = head.data.transpose(1, 2, 0)[:, :, ::-1]  # its axes run anterior, superior and left
        nib.save(nib.AnalyzeImage(as_stored, np.diag([3.0, 3, 3, 1])), folder / f"{session}_mpr-1_anon.hdr")
        rows.append({"ID": session, "M/F": "F", "Age": 65 + 3 * number, "MMSE": 30 - number, "CDR": rating})
    pd.DataFrame(rows).to_csv(root / "oasis_cross-sectional.csv", index=False)
    monkeypatch.setenv("OASIS", imported("oasis", root))
    changes = {"inputs.t1.shape": [32, 32, 32], "grid": None, "models.full.params": SMALL_DSC}
    result = run("dsc-cnn-oasis", adni, ONE_SPLIT | changes)
    assert table(result, "who-was-studied").loc[0, ["CN", "EMCI", "AD"]].tolist() == [7, 5, 7]
    assert pd.read_csv(result.folder / "qc.csv")["used"].all()
    assert "age, sex and site" in result.report.read_text()


def test_shallow_cnn(adni, run):
    changes = {"inputs.t1.spacing_mm": 5, "inputs.frames.count": 8}
    small = {"epochs": 2, "side": 16, "widths": [2], "patience": 0, "schedule": "constant"}
    changes |= {f"models.{name}.params": small for name in ("axial", "coronal", "sagittal", "merged2d", "volume")}
    result = run("shallow-cnn", adni, ONE_SPLIT | changes)
    assert "Accuracy" in (result.folder / "figures/learning-curves-of-coronal.svg").read_text()
    assert "merged2d3d" in result.models and len(table(result, "network-sizes")) == 5


def test_sonification(adni, run, data, tmp_path):
    job = read_yaml(JOBS / "paper-sonification.yaml")
    grid = job["grid"] | {"inputs.slice.planes": ["axial"], "inputs.slice.segments": [7, 9]}
    grid["task"] = {"CN-AD": grid["task"]["CN-AD"]}
    changes = {
        "grid": grid,
        "inputs.t1.spacing_mm": 4,
        "inputs.sound.weights": str(data / "yamnet/weights.safetensors"),
    }
    for name in ("image", "plain", "mobilenet1", "mobilenet2", "efficientnet"):
        changes |= {f"models.{name}.params.epochs": 1, f"models.{name}.params.side": 32}
        if backbone := job["models"][name].get("params", {}).get("backbone"):
            changes[f"models.{name}.params.weights"] = untrained(backbone, tmp_path)
    result = run("sonification", adni, ONE_SPLIT | changes).tasks["CN-AD"]
    assert len(table(result, "grid-of-fusion-accuracy")) == len(table(result, "grid-of-fusion-auc")) == 2
    assert table(result, "network-sizes")["Network"].str.startswith("efficientnet").any()


def test_speech(engine, run, tmp_path):
    root, generator = tmp_path / "download", np.random.default_rng(0)
    for person in range(14):
        group, folder = ("ProbableAD", "Dementia") if person % 2 else ("Control", "Control")
        stem = root / "Pitt" / folder / "cookie" / f"{person:03d}-0"
        write_wav(synthetic_speech(0.2 + 0.6 * (person % 2), 200, generator), stem.with_suffix(".wav"))
        who = (
            f"eng|Pitt|PAR|{generator.integers(60, 85)};|{'female' if person < 12 else 'male'}|{group}||Participant|||"
        )
        header = f"@UTF8\n@Begin\n@Languages:\teng\n@Participants:\tPAR Participant\n@ID:\t{who}\n"
        stem.with_suffix(".cha").write_text(f"{header}*PAR:\ta jar .\n@End\n")
    grid = read_yaml(JOBS / "paper-speech.yaml")["grid"] | {"models.conv1d.params.epochs": [1]}
    result = run("speech", imported("pitt", root), ONE_SPLIT | {"grid": grid, "inputs.voice.window_s": 5})
    assert "12 subjects" in result.verdict[0] and {"hard", "soft"} <= set(result.models)
    assert len(table(result, "grid-of-svm-accuracy")) == 3
