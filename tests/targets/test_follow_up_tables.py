"""Tables of follow-up as registries keep them, which would give wrong risks."""

import numpy as np
import pytest

import alzray
from alzray import InputError
from helpers import EVENT_LABEL, followed, study_of

VISITS = followed(300)
BY_SUBJECT = VISITS.groupby("id")
FROM_ENROLMENT = VISITS.assign(years=BY_SUBJECT["years"].transform("max"))


def checked(frame, folder, **changes):
    models = {"m": {"family": "cox", "inputs": "clinical"}}
    return alzray.check(study_of(frame, folder, label=EVENT_LABEL, models=models), changes)[0].cohort


def test_a_time_from_enrolment_holds_only_for_the_visit_of_enrolment(tmp_path):
    assert len(checked(FROM_ENROLMENT, tmp_path, baseline_by="age")) == 300
    with pytest.raises(InputError, match="is the same in all visits"):
        checked(FROM_ENROLMENT, tmp_path, baseline_by="age", filter={"age": {"min": 74}})


def test_the_years_since_entry_are_no_time_to_the_event(tmp_path):
    with pytest.raises(InputError, match="rises from visit to visit"):
        checked(VISITS.assign(years=BY_SUBJECT.cumcount() + 0.5), tmp_path)


def test_rows_may_come_in_any_order(tmp_path):
    for frame in (VISITS[::-1], VISITS.sample(frac=1, random_state=0)):
        assert len(checked(frame, tmp_path, covariates={"age": "age"})) == len(VISITS)


def test_a_rounded_age_does_not_bring_back_the_visit_that_found_the_event(tmp_path):
    ages = VISITS["age"] + 0.037
    frame = VISITS.assign(age=ages, end=ages.groupby(VISITS["id"]).transform("max"))
    label = {"label.time": "end", "label.since": "age"}
    assert checked(frame, tmp_path, **label).labels[:, 0].min() == 1
    with pytest.raises(InputError, match="are rounded differently"):
        checked(frame.assign(age=np.floor(ages)), tmp_path, **label)


@pytest.mark.parametrize(
    ("spoilt", "message"),
    [
        (FROM_ENROLMENT, "is the same in all visits"),
        (VISITS.assign(years=365 * VISITS["years"]), "in another unit"),
        (VISITS.assign(status=VISITS["status"].where(VISITS["status"] < 2)), "status is empty in"),
    ],
)
def test_a_test_cohort_is_checked_by_itself(tmp_path, spoilt, message):
    spoilt.to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match=f"evaluation.test.cohort: .*{message}"):
        checked(followed(900, seed=1), tmp_path, **{"evaluation.test": {"cohort": str(tmp_path / "other.csv")}})


def test_the_age_at_the_last_contact_is_no_input(tmp_path):
    frame = VISITS.assign(age_at_end=VISITS["age"] + VISITS["years"])
    with pytest.raises(InputError, match="'age_at_end' less the age all but gives the time"):
        checked(frame, tmp_path, **{"inputs.clinical.columns": ["marker", "age*"]})


def test_the_age_at_enrolment_is_no_visits_own(tmp_path):
    frame = VISITS.assign(age_at_entry=BY_SUBJECT["age"].transform("min"), end=VISITS["age"] + VISITS["years"])
    with pytest.raises(InputError, match="is the same in all visits"):
        checked(frame, tmp_path, **{"label.time": "end", "label.since": "age_at_entry"})


def test_a_schedule_in_whole_years_is_not_rounded(tmp_path):
    frame = FROM_ENROLMENT.assign(visit=BY_SUBJECT.cumcount())
    assert len(checked(frame, tmp_path, **{"label.since": "visit"})) == len(VISITS)


def test_an_ending_in_the_first_row_alone_is_enough_for_the_first_visits(tmp_path):
    frame = VISITS.assign(status=VISITS["status"].where(BY_SUBJECT.cumcount() == 0))
    assert len(checked(frame, tmp_path, baseline_by="age")) == 300
