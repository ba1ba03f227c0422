"""From a folder of synthetic heads, whose patients have wide ventricles, to a model of their regions."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.basics.errors import InputError
from alzray.mri.read import write_scan
from alzray.mri.scan import Scan
from alzray.report.cautions import _shortcuts
from alzray.stages.adjustments import norm_inputs
from alzray.synthetic.scans import synthetic_head
from helpers import command, people, study_of

HEADS = 10


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("morphometry")
    generator = np.random.default_rng(0)
    for number in range(HEADS):
        label = ("CN", "AD")[number % 2]
        (folder / "download" / label).mkdir(parents=True, exist_ok=True)
        head = synthetic_head(0.5 * (label == "AD"), generator)
        write_scan(head, folder / "download" / label / f"person{number:02d}.nii")
    return alzray.import_cohort("folders", folder / "download", folder / "heads.csv", subject_pattern=r"(person\d+)")


@pytest.mark.long
def test_the_starter_stacks_regions_and_grey_matter_and_shows_their_weights(starter, tmp_path):
    result = alzray.run(starter.study, tmp_path, {"evaluation.test.fraction": 0.4})
    assert set(result.models) == {"anatomy", "grey", "fused", "best"} and result.metrics["baselines"] == {}
    assert result.metrics["models"]["fused"]["auc"]["value"] == 1
    assert all(f"Weights of {name} on {name}" in result.report.read_text() for name in ("anatomy", "grey"))
    weights = alzray.read_scan(tmp_path / "maps/anatomy-anatomy-weights.nii.gz")
    in_left_ventricle = np.linalg.solve(weights.affine, [-10, -5, 22, 1])[:3].round().astype(int)
    assert weights.data[tuple(in_left_ventricle)] > 0
    assert set(pd.read_csv(tmp_path / "qc.csv")["segmentation"]) == {"passed"}

    patient = pd.DataFrame({"t1": [str(starter.cohort.parent / "download/AD/person01.nii")]})
    predicted = alzray.load_model(result.models["fused"]).predict(patient)
    assert predicted.loc[0, ["predicted", "problem", "filled"]].tolist() == ["AD", "", ""]


@pytest.mark.long
def test_a_network_is_compared_with_morphometry_and_its_saliency_is_named(starter, tmp_path):
    network = {"family": "cnn3d", "inputs": ["t1"], "params": {"widths": [4, 4], "dense": 4, "epochs": 1}}
    changes = {"models": {"net": network}, "inputs.anatomy": None, "inputs.grey": None, "resources.workers": 1}
    result = alzray.run(starter.study, tmp_path, changes | {"evaluation.test.fraction": 0.4})
    assert result.metrics["baselines"]["regions"]["auc"]["value"] == 1
    gain = result.metrics["comparisons"]["net"]["baselines"]["regions"]["value"]
    assert gain == pytest.approx(result.metrics["models"]["net"]["auc"]["value"] - 1)
    assert "regions has 1.00" in result.verdict[0] and "which it is not shown to beat" in result.verdict[0]
    assert set(pd.read_csv(tmp_path / "baselines.csv")["model"]) == {"regions", "grey_matter"}
    assert pd.read_csv(tmp_path / "maps/net-saliency.csv")["Share (%)"].sum() == pytest.approx(100, abs=0.5)
    assert list(alzray.load_model(result.models["net"]).inputs) == ["t1"]


@pytest.mark.long
def test_features_has_a_row_for_each_visit_even_of_a_bad_scan(starter, tmp_path):
    cohort = pd.read_csv(starter.cohort).assign(age=70)
    write_scan(
        Scan(np.random.default_rng(0).random((50, 50, 50), np.float32), np.diag([4.0, 4, 4, 1])), tmp_path / "x.nii"
    )
    cohort.loc[0, "t1"] = str(tmp_path / "x.nii")
    cohort.to_csv(starter.cohort.with_name("spoilt.csv"), index=False)
    changes = ["--set", "cohort=spoilt.csv", "--set", "inputs.ages={kind: table, columns: [age]}"]
    assert "1 have a problem" in command("features", starter.study, "--out", tmp_path / "features.csv", *changes)
    table = pd.read_csv(tmp_path / "features.csv")
    assert list(table["subject"]) == list(cohort["subject"]) and (table["ages.age"] == 70).all()
    assert "x.nii" in table["problem"][0] and table.filter(like="anatomy.").loc[0].isna().all()
    ventricles = table.groupby("label")["anatomy.ventricles_ml"]
    assert ventricles.min()["AD"] > ventricles.max()["CN"]
    tissues = table[["grey.grey_matter_ml", "grey.white_matter_ml", "grey.fluid_ml"]][1:]
    np.testing.assert_allclose(tissues.sum(axis=1), table["anatomy.icv_ml"][1:])


def test_deviations_take_the_measured_head_size_and_too_few_controls_are_refused_at_once(starter):
    overrides = {"cohort": "aged.csv", "covariates.age": "age"}
    cohort = pd.read_csv(starter.cohort)
    cohort.assign(age=60 + cohort.index % 7).to_csv(starter.cohort.with_name("aged.csv"), index=False)
    (plan,) = alzray.check(starter.study, overrides)
    spec = plan.study.models["anatomy"].model_copy(update={"deviations": True})
    assert norm_inputs(plan, spec) == (":norms", "anatomy.head_size")
    both = {"models.anatomy.deviations": True, "models.grey.deviations": True}
    with pytest.raises(InputError, match=r"(?s)models\.anatomy: `deviations` needs 10 controls.*models\.grey: "):
        alzray.check(starter.study, overrides | both)
    with pytest.raises(InputError, match=r"norms from the first class, 'AD'\. Put 'CN' first"):
        alzray.check(starter.study, overrides | both | {"label.classes": ["AD", "CN"]})


def test_a_baseline_that_could_not_be_fitted_is_named_among_the_cautions(starter):
    changes = {"models": {"net": {"family": "cnn3d", "inputs": ["t1"]}}, "inputs.anatomy": None, "inputs.grey": None}
    (plan,) = alzray.check(starter.study, changes)
    metrics = {"skipped_controls": {"baseline:regions": "too few subjects."}, "controls": {}}
    (line,) = _shortcuts(SimpleNamespace(plan=plan, metrics=metrics), "net")
    assert line == f"No model of {plan.baselines['regions'].meaning} could be fitted: too few subjects."


def test_predict_names_the_most_abnormal_features_for_that_age(tmp_path):
    frame = people(120, visits=1, effect=-2)
    frame["marker"] -= 0.5 * (frame["age"] - 72)
    study = study_of(frame, tmp_path, name="norms", covariates={"age": "age", "sex": "sex"})
    study["models"]["adjusted"] = study["models"]["table"] | {"deviations": True}
    result = alzray.run(study, tmp_path / "out")
    auc = {name: own["auc"]["value"] for name, own in result.metrics["models"].items()}
    assert auc["adjusted"] > 0.85 > 0.75 > auc["table"]

    new = pd.DataFrame({"age": [62, 82, None], "sex": "F", "marker": [-5.0, -5.0, 0], "noise": 0})
    predicted = alzray.load_model(result.models["adjusted"]).predict(new)
    assert predicted["most_abnormal"][0].startswith("marker -") and predicted["most_abnormal"][1] == ""
    assert list(predicted["predicted"][:2]) == ["AD", "CN"] and predicted["filled"][2] == "age"
    assert "most_abnormal" not in alzray.load_model(result.models["table"]).predict(new)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models.grey.deviations": True}, "needs `covariates"),
        ({"inputs.t1.registration": "none"}, "already in MNI space"),
        ({"inputs.grey.source": "t1.mask"}, "the scan itself"),
        ({"inputs.t1.kind": "volume", "inputs.anatomy.kind": "grey_matter"}, "Set `spacing_mm` there"),
    ],
)
def test_what_cannot_be_measured_is_refused(starter, changes, message):
    with pytest.raises(InputError, match=message):
        alzray.check(starter.study, changes)
