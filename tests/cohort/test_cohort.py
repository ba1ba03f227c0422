import gzip
import shutil

import numpy as np
import pandas as pd
import pytest

import alzray
from alzray.basics.errors import InputError
from helpers import people, study_of, with_pictures


def cohort_of(frame, folder, **changes):
    return alzray.check(study_of(frame, folder, **changes))[0].cohort


def test_labels_match_however_they_are_spelled(tmp_path):
    frame = people(visits=1).assign(dx=["0", "0.50", "0,0", "0,5", " 0 ", "1"] * 10)
    frame.loc[:1, "dx"] = ["", "9"]
    cohort = cohort_of(frame, tmp_path, label={"column": "DX", "classes": {"CN": [0], "ill": [0.5, 1]}})
    assert list(cohort.labels) == [0, 1] * 29 and cohort.rows[0] == 2
    assert [e.reason for e in cohort.excluded] == ["DX is empty", "DX is '9', which is in no class"]


def test_filter_and_baseline(tmp_path):
    frame = people(120).assign(visit=[2, 1] * 120)
    cohort = cohort_of(frame, tmp_path, filter={"sex": "f", "age": {"min": 68}}, baseline_by="visit")
    assert list(cohort.rows) == list(frame.query("sex == 'F' and age >= 68 and visit == 1").index)


def test_matching_removes_a_difference_in_age_and_sex(tmp_path):
    frame = people(300, visits=1)
    frame["age"] += 8 * (frame["dx"] == "AD")
    kept = frame.iloc[
        cohort_of(frame, tmp_path, covariates={"age": "age", "sex": "sex"}, match={"age_within_years": 1}).rows
    ]
    assert len(kept) > 100 and np.ptp(kept.groupby("dx")["age"].mean()) <= 1
    assert (pd.crosstab(kept["sex"], kept["dx"]).diff(axis=1).iloc[:, 1] == 0).all()


def test_joined_cohorts_keep_equal_ids_apart(tmp_path):
    people(seed=1).to_csv(tmp_path / "second.csv", index=False)
    files = {"adni": str(tmp_path / "cohort.csv"), "oasis": str(tmp_path / "second.csv")}
    plan = alzray.check(study_of(people(), tmp_path, cohort=files, evaluation={"test": {"leave_out": "cohort"}}))[0]
    assert plan.fold_table["fold"][["adni/person000", "oasis/person000"]].tolist() == [0, 1]
    assert len(plan.fold_table) == 120


def test_a_cohort_without_ids_must_say_so(tmp_path):
    study = study_of(people(visits=1), tmp_path)
    with pytest.raises(InputError, match="each_row_is_a_person"):
        alzray.check(study, {"subject": None})
    assert len(alzray.check(study, {"subject": None, "each_row_is_a_person": True})[0].fold_table) == 60


@pytest.mark.parametrize("other", ["PERSON000", "person0", "person-000", "person000_MR2", "sub-person000"])
def test_one_person_spelled_two_ways_is_refused(tmp_path, other):
    frame = people()
    frame.loc[1, "id"] = other
    with pytest.raises(InputError, match="one person spelled two ways"):
        cohort_of(frame, tmp_path)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("dx", "is the label"),
        ("code", "recoding of the label"),
        ("id", "subject's id"),
        ("note", "an id, a date or a path"),
    ],
)
def test_columns_that_give_the_answer_away_are_refused(tmp_path, column, message):
    frame = people()
    frame = frame.assign(code=np.where(frame["dx"] == "AD", np.arange(120) % 2 + 1, 0), note="scan_" + frame["id"])
    with pytest.raises(InputError, match=message):
        cohort_of(frame, tmp_path, inputs={"clinical": {"kind": "table", "columns": ["marker", column]}})


def test_one_file_under_two_subjects_is_refused(tmp_path):
    frame = with_pictures(people(), tmp_path)
    shutil.copy(tmp_path / "pictures/0.png", tmp_path / "pictures/7.png")
    with pytest.raises(InputError, match=r"0.png \(person000\) and pictures/7.png \(person003\)"):
        cohort_of(frame, tmp_path, inputs={"clinical": {"kind": "image", "column": "picture"}})


def test_one_scan_is_known_however_it_was_packed(tmp_path):
    frame = people(visits=1).assign(t1=[f"{row}.nii.gz" for row in range(59)] + ["59.nii"])
    for row in range(59):
        (tmp_path / f"{row}.nii.gz").write_bytes(gzip.compress(b"scan %d" % (row % 58), mtime=row))
    (tmp_path / "59.nii").write_bytes(b"scan 1")
    with pytest.raises(InputError, match=r"\(person000\) and 58.nii.gz.*\(person001\) and 59.nii "):
        cohort_of(frame, tmp_path, inputs={"clinical": {"kind": "mri", "column": "t1"}})


def test_a_column_of_plus_and_minus_is_not_silently_made_constant(tmp_path):
    frame = people().assign(marker=["+", "-", "-"] * 40)
    with pytest.raises(InputError, match="Write the other value out"):
        cohort_of(frame, tmp_path)


def test_a_visit_without_an_id_is_refused(tmp_path):
    frame = people()
    frame.loc[5, "id"] = ""
    with pytest.raises(InputError, match="line 7: column 'id' is empty"):
        cohort_of(frame, tmp_path)


def test_a_converters_healthy_visits_are_no_matched_controls(tmp_path):
    frame = people(80, visits=2)
    is_first = ~frame["id"].duplicated()
    converters = frame["id"][frame["dx"] == "AD"]
    frame.loc[is_first, "dx"] = "CN"
    study = study_of(frame, tmp_path, covariates={"age": "age", "sex": "sex"}, match={"age_within_years": 5})
    cohort = alzray.check(study)[0].cohort
    assert (np.isin(cohort.subjects, converters) == (cohort.labels == 1)).all()
    assert any("matched in another class" in own.reason for own in cohort.excluded)
