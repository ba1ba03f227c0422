"""Gains that come from who was measured, or where, and not from what was measured."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import alzray
from alzray.cohort.splits import Split
from alzray.cohort.visits import Columns, Visits
from alzray.models.encoder import Encoder
from alzray.stages.stacking import Combiner
from alzray.targets.contract import CALIBRATE
from alzray.targets.decision_curve import Outcomes, decision_block
from helpers import NUMBER, classes, people, study_of, table_of, training_of


def test_noise_in_the_sicker_patients_is_no_gain_over_age_and_passes_no_gate(tmp_path):
    frame, rng = people(600, visits=1, effect=0), np.random.default_rng(0)
    is_ill = rng.random(600) < expit(0.14 * (frame["age"] - frame["age"].mean()) - 1)
    frame["dx"] = np.where(is_ill, "AD", "CN")
    frame["noise"] = frame["noise"].where(rng.random(600) < np.where(is_ill, 0.65, 0.25))
    inputs = {name: {"kind": "table", "columns": [name]} for name in ("age", "noise")}
    models = {name: {"family": "logistic", "inputs": [name]} for name in inputs}
    models["fused"] = {"family": "stack", "members": list(inputs)}
    covariates = {"age": "age", "site": "site"}
    study = study_of(frame, tmp_path, inputs=inputs, models=models, covariates=covariates, reference="age")
    result = alzray.run(study, tmp_path / "out", {"evaluation.test": {"folds": 3}, "name": "who-was-measured"})
    fused = result.metrics["comparisons"]["fused"]
    lost = [name for name, difference in fused["controls"].items() if not difference["beaten"]]
    assert lost == ["demographics_and_missingness"] and "demographics_without_site" in fused["controls"]
    assert not fused["beats_controls"] and not alzray.promote("who-was-measured-fused", 1).promoted
    assert not result.metrics["comparisons"]["age"]["controls"]["demographics_and_missingness"]["required"]
    assert [fused[key]["value"] for key in ("adds_to_demographics", "adds_to_reference")] == pytest.approx(
        [0, 0], abs=0.02
    )
    assert "It was not compared with sex" in (tmp_path / "out/report.html").read_text()


def test_a_number_is_not_predicted_better_by_knowing_only_the_sicker_patients():
    rng = np.random.default_rng(0)
    marker, noise, error = rng.normal(size=(3, 600))
    is_patient = rng.random(600) < 0.6
    scores = 28 - 5 * is_patient + marker + 1.5 * error
    split = Split("0", np.arange(500), np.arange(500) % 3, np.arange(500, 600))
    combiner = Combiner(NUMBER, training_of(scores, table=table_of(marker[:, None])), split)

    def outcome(values):
        is_trained_on = np.arange(600) < 500
        oof, test = (np.where(where, values, np.nan)[:, None] for where in (is_trained_on, ~is_trained_on))
        return combiner.combined(CALIBRATE, [oof], [test])

    candidates = {"noise": outcome(np.where(is_patient, noise, np.nan)), "marker": outcome(marker)}
    assert combiner.best(candidates).chose == "marker"


def harmonised(columns, sites, labels):
    visits = Visits({"x": Columns.of(columns), "site": Columns.of({"site": sites})})
    return Encoder(["x"], "site").fit_transform(visits, contrasts=classes().contrasts(labels))[0]


@pytest.fixture
def clinics():
    """Each visit's site, and its label. One site sees mostly patients."""
    rng = np.random.default_rng(0)
    is_clinic = np.arange(2000) % 2
    return np.array(["survey", "clinic"], dtype=object)[is_clinic], 1 * (rng.random(2000) < 0.1 + 0.7 * is_clinic)


def test_harmonising_removes_the_scanner_and_keeps_the_disease(clinics):
    sites, labels = clinics
    marker = np.random.default_rng(1).normal(size=2000) - 1.5 * labels + 4 * (sites == "clinic")
    means = pd.Series(harmonised({"marker": marker}, sites, labels)[:, 0]).groupby([labels, sites]).mean().unstack()
    assert np.abs(means["clinic"] - means["survey"]).max() < 0.2
    assert (means.loc[0] - means.loc[1]).min() > 1


def test_harmonising_gives_no_site_values_of_its_own_in_a_count_or_a_gap(clinics):
    sites, labels = clinics
    rng = np.random.default_rng(1)
    assay = np.where(rng.random(2000) < 0.1, np.nan, rng.normal(size=2000) + 4 * (sites == "clinic"))
    matrix = harmonised({"apoe": rng.integers(0, 3, 2000) * 1.0, "assay": assay}, sites, labels)
    assert len(set(matrix[:, 0])) == 3 and len(set(matrix[np.isnan(assay), 1])) == 1


def test_a_model_of_some_visits_is_held_to_acting_on_all_of_those(tmp_path):
    def guessing(visits, prevalence):
        return Outcomes(
            np.full(visits, prevalence), np.arange(visits) < prevalence * visits, np.full(visits, 1 / visits)
        )

    block = decision_block({"all": guessing(100, 0.2), "panel": guessing(40, 0.6)}, "AD")
    block.attachments["tables/decision-curves.csv"](tmp_path / "curves.csv")
    row = pd.read_csv(tmp_path / "curves.csv", index_col=0).loc[0.3]
    assert row["panel"] == pytest.approx(row["Act on everybody who has panel"]) and row["Act on everybody"] < 0


def test_a_scanners_own_setting_is_not_blown_up_from_rounding():
    sites = np.arange(600) % 20
    matrix = harmonised({"tr": 2000.0 + 17 * sites}, sites.astype(str).astype(object), np.arange(600) // 20 % 2)
    assert np.abs(matrix).max() < 0.01


def test_a_column_is_harmonised_alike_among_thousands(clinics):
    sites, labels = (own[:200] for own in clinics)
    values = np.random.default_rng(1).normal(size=(200, 2100)) + (sites == "clinic")[:, None]
    among_many = harmonised({f"x{at}": column for at, column in enumerate(values.T)}, sites, labels)
    np.testing.assert_allclose(among_many[:, -1], harmonised({"x": values[:, -1]}, sites, labels)[:, 0], atol=1e-4)
