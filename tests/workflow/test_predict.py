"""Every row gets an answer that can be trusted, or a reason."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.basics.text import format_yaml
from alzray.inputs.catalogue import cohort_columns, parse_input
from alzray.predictor.subjects import describe_subjects, trained_on
from alzray.registry.versions import bundle_of
from alzray.tables.dates import unreadable_times
from alzray.tables.table import Table
from helpers import people, study_of, with_pictures

NETWORK = """
from torch import nn
from layers_beside import head

class Mine(nn.Sequential):
    def __init__(self, shape, n_classes):
        super().__init__(nn.Flatten(), *head(shape[1] * shape[2], n_classes))
"""


@pytest.fixture(scope="module")
def cohort():
    frame, rng = people(120, visits=1), np.random.default_rng(0)
    frame["volume"] = (0.75 - 0.03 * (frame["dx"] == "AD") + rng.normal(0, 0.02, 120)).round(3)
    frame["years"], frame["job"] = rng.integers(6, 24, 120), rng.choice(["clerk", "nurse"], 120)
    frame["rare"] = np.nan
    frame.loc[7, ["job", "rare", "years"]] = ["astronaut", 1234.5, -4]
    return frame


@pytest.fixture(scope="module")
def result(cohort, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    inputs = {"clinical": {"kind": "table", "columns": ["volume", "years", "sex", "job", "rare"]}}
    codes = {"missing": [-4], "real": {"years": [77]}}
    return alzray.run(study_of(cohort, folder, name="predict", inputs=inputs, **codes), folder / "out")


@pytest.fixture(scope="module")
def model(result):
    return alzray.load_model(result.models["best"])


def test_an_empty_cell_counts_as_a_typical_one_and_is_named(model, cohort):
    blank, typical = (model.predict(cohort.assign(volume=value, rare=1)) for value in ("", cohort["volume"].median()))
    np.testing.assert_allclose(blank["p_AD"], typical["p_AD"], atol=1e-5)
    assert blank["filled"][0] == "volume" and blank["filled"][7] == "volume, years, job"
    female, neither, male = (model.predict(cohort[:1].assign(sex=sex))["p_AD"][0] for sex in ("F", "", "M"))
    assert min(female, male) < neither < max(female, male)


def test_a_declared_code_is_a_gap_and_an_undeclared_one_fails_its_row(model, cohort):
    rows = cohort[:3].assign(years=[-4, np.nan, 999], volume=0.7, sex="F", job="nurse")
    predicted = model.predict(rows)
    assert predicted["p_AD"][0] == predicted["p_AD"][1] and np.isnan(predicted["p_AD"][2])
    assert "'years' has 999, which looks like a missing-value code" in predicted["problem"][2]


def test_a_number_that_the_study_calls_real_is_answered(model, cohort):
    assert list(model.predict(cohort[:2].assign(years=[77, 88]))["problem"] == "") == [True, False]


def test_a_decimal_that_was_read_as_thousands_fails_its_row(model, tmp_path):
    (tmp_path / "new.csv").write_text("id;volume;years;sex;job;rare\nA;0,7;12.000;F;clerk;\nB;0,7;12;F;clerk;")
    misread, plain = model.predict(tmp_path / "new.csv")["problem"]
    assert "'years' has 12.000, whose mark may be a decimal one" in misread and not plain


def test_a_true_outlier_with_three_decimals_is_answered(model, cohort):
    assert model.predict(cohort[:1].assign(years=58.325))["problem"][0] == ""


def test_values_outside_the_training_range_and_columns_on_another_scale_are_flagged(model, cohort):
    assert set(model.predict(cohort.drop(index=7))["far_from_training"]) == {""}
    assert model.predict(cohort[:1].assign(years=4))["far_from_training"][0] == "years"
    levels = model.predict(cohort[8:].assign(years=np.arange(112) % 5 + 4))
    assert set(levels["far_from_training"]) == {"years (the whole column)"}


@pytest.mark.parametrize("with_ids", [True, False])
def test_every_row_keeps_its_place(model, tmp_path, with_ids):
    rows = ["id,volume,years,sex,job,rare", "A,0.7,12,F,clerk,", "NA,NA,NA,NA,NA,NA", "B,0.8,9,M,nurse,"]
    rows += [",,,,,", "SD,0.74,16,F,nurse,", ",,,,,"]
    (tmp_path / "new.csv").write_text("\n".join(row if with_ids else row.partition(",")[2] for row in rows))
    predicted = model.predict(tmp_path / "new.csv")
    answered = [True, False, True, True] if with_ids else [True, False, True, False, True]
    assert list(predicted["predicted"] != "") == list(predicted["problem"] == "") == answered


def test_the_threshold_explains_each_call(model, cohort):
    predicted = model.predict(cohort)
    assert list(predicted["predicted"] == "AD") == list(predicted["p_AD"] > predicted["threshold"])


def test_a_model_holds_no_one_persons_value_or_category(result):
    bundle = bundle_of(result.models["best"])
    stored = b"".join(file.read_bytes() for file in bundle.rglob("*.*"))
    assert b"nurse" in stored and not any(own in stored for own in (b"astronaut", b"1234.5", np.float32(1234.5).data))
    years = json.loads((bundle / "model.json").read_text())["training"]["inputs"]["clinical"]
    assert 4 < years["low"][1] < 6 and 23 < years["high"][1] < 25


def test_a_later_visit_of_a_training_subject_is_known(model, cohort):
    predicted = model.predict(cohort[:3].assign(id=["person000_m12", "person000b", "other_m12"]))
    assert list(predicted["trained_on"]) == ["yes", "unknown", "no"]


def test_another_release_of_oasis_may_hold_the_training_subjects():
    training = describe_subjects(["OAS2_0007", "OAS2_0150"])
    assert trained_on(["OAS2_0007", "OAS2_0008", "OAS1_0008", "OAS30008"], training) == ["yes", "no", *["unknown"] * 2]


@pytest.mark.long
def test_a_network_beside_the_study_travels_with_each_version(tmp_path):
    frame = with_pictures(people(20, visits=1), tmp_path)
    network = {"family": "net_beside:Mine", "inputs": ["clinical"], "params": {"epochs": 2}}
    study = study_of(frame, tmp_path, name="beside", models={"own": network}, evaluation={"inner_folds": 2})
    study |= {"inputs": {"clinical": {"kind": "image", "column": "picture"}}, "resources": {"workers": 1}}
    (tmp_path / "study.yaml").write_text(format_yaml(study))
    (tmp_path / "net_beside.py").write_text(NETWORK)
    (layers := tmp_path / "layers_beside.py").write_text("from torch import nn\nhead = lambda *n: [nn.Linear(*n)]")
    result = alzray.run(tmp_path / "study.yaml", tmp_path / "out")
    layers.write_text("raise SystemExit('the registered copy should be used')")
    expected = pd.read_csv(result.folder / "predictions.csv").query("model == 'best'").set_index("row")["p_AD"]
    predicted = alzray.predict(result.models["best"], tmp_path / "cohort.csv")
    np.testing.assert_allclose(predicted["p_AD"][expected.index], expected, atol=1e-5)
    assert "net_beside" not in sys.modules and str(tmp_path) not in (result.folder / "choices.json").read_text()


def test_an_id_with_a_slash_is_known_whole():
    assert trained_on(["1001/1990", "1251/1990"], describe_subjects(["1001/1990"])) == ["yes", "no"]
    joined = describe_subjects(["north/1001/1990"], ["north", "south"])
    assert trained_on(["1001/1990", "north/1001/1990", "1251/1990"], joined) == ["yes", "yes", "no"]


def test_a_model_of_dates_takes_no_day_numbers_and_one_of_years_no_dates():
    cells = ["2019-04-23", "23/04/2019", "20190423", "43578", "71.5", "31/02/1995", ""]
    table = Table.of_columns("t", ["when"], [cells], cells, Path())
    assert unreadable_times(table, "when", as_dates=True).tolist() == [False] * 3 + [True] * 3 + [False]
    assert unreadable_times(table, "when", as_dates=False).tolist() == [True] * 3 + [False, False, True, False]


def test_a_column_in_two_spellings_is_asked_for_once():
    inputs = {name: parse_input({"kind": "table", "columns": [name, "sex"]}, name) for name in ("Age", "age")}
    assert cohort_columns(inputs) == ["Age", "sex"]


def test_a_recording_without_its_transcript_is_named():
    table = Table.of_columns("t", ["voice", "turns"], [["a.wav", "b.wav", ""], ["a.cha", "", ""]], [""] * 3, Path())
    speech = parse_input({"kind": "speech", "column": "voice", "transcript": "turns"}, "speech")
    assert speech.done_without(table)["turns"].tolist() == [False, True, False]


def test_another_way_of_voting_or_another_real_value_is_another_version(cohort, tmp_path):
    models = {name: {"family": name, "inputs": ["clinical"]} for name in ("logistic", "naive_bayes")}
    versions = set()
    for method in ("soft_vote", "hard_vote"):
        vote = {"family": "stack", "members": list(models), "method": method}
        study = study_of(cohort, tmp_path, name="voted", models=models | {"vote": vote})
        versions.add(alzray.run(study, tmp_path / "out", overwrite=True).models["vote"])
    versions.add(alzray.run(study | {"real": {"marker": [88]}}, tmp_path / "out").models["vote"])
    assert len(versions) == 3
