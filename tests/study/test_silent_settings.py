"""Study files that could be accepted, and then do something other than they say."""

import numpy as np
import pytest

import alzray
from alzray import InputError
from alzray.report import methods
from alzray.study.load import load_tasks
from alzray.study.overrides import parse_assignments
from helpers import EVENT_LABEL, followed, people, study_of


def test_a_code_is_found_although_the_rows_that_show_it_are_left_out(tmp_path):
    frame = people(120, 1)
    frame["CDR"] = np.where(frame.dx == "CN", 0, np.resize([0.5, 0.5, 1, 1, 2, 2, 3, 3], 120))
    frame.loc[[1, 3, 5], "CDR"] = -1
    study = study_of(frame, tmp_path, label={"column": "CDR", "classes": {"CN": {"max": 0}, "AD": {"min": 1}}})
    with pytest.raises(InputError, match="column 'CDR' has -1 in 3 cells"):
        alzray.check(study)
    (plan,) = alzray.check(study, {"label.classes.CN": [0]})
    assert set(plan.cohort.table.numbers("CDR")) == {0, 1, 2, 3}


def test_the_time_to_the_event_orders_no_visits(tmp_path):
    change = {"kind": "table", "columns": ["marker"], "change": True, "years": "years"}
    study = study_of(followed(200), tmp_path, label=EVENT_LABEL, models={"m": {"family": "cox", "inputs": "clinical"}})
    with pytest.raises(InputError, match="change would come from later visits"):
        alzray.check(study, {"inputs.clinical": change})
    with pytest.raises(InputError, match="baseline_by: the label's time is least at the last visit"):
        alzray.check(study, {"baseline_by": "years"})


def test_a_tie_for_the_first_visit_must_not_decide_the_label(tmp_path):
    frame = people(60, 2)
    (plan,) = alzray.check(study_of(frame, tmp_path, baseline_by="age"))
    assert len(plan.cohort) == 60
    frame.loc[[0, 1], "dx"] = ["AD", "CN"]
    with pytest.raises(InputError, match="line 3: another visit of this subject has the same 'age' and another label"):
        alzray.check(study_of(frame, tmp_path, baseline_by="age"))


def test_a_files_own_column_is_not_taken_for_the_joined_cohorts(tmp_path):
    frame = people(120, 1).assign(Cohort=np.resize(["wave1", "wave1", "wave2", "wave2"], 120))
    files = {"first": str(tmp_path / "a.csv"), "second": str(tmp_path / "b.csv")}
    frame[:60].to_csv(files["first"], index=False)
    frame[60:].to_csv(files["second"], index=False)
    with pytest.raises(InputError, match=r"a\.csv has a column 'cohort' of its own"):
        alzray.check(study_of(frame, tmp_path, cohort=files, evaluation={"test": {"leave_out": "cohort"}}))


def test_a_pattern_keeps_a_column_that_the_test_cohort_lacks(tmp_path):
    frame = people(120, 1).rename(columns={"marker": "left_hippocampus", "noise": "left_amygdala"})
    frame[80:].rename(columns={"left_hippocampus": "left_hippo"}).to_csv(tmp_path / "test.csv", index=False)
    study = study_of(frame[:80], tmp_path, inputs={"clinical": {"kind": "table", "columns": ["left_*"]}})
    study["evaluation"] = {"test": {"cohort": str(tmp_path / "test.csv")}, "inner_folds": 2}
    with pytest.raises(InputError, match=r"test\.csv.*left_hippocampus"):
        alzray.check(study)
    (plan,) = alzray.check(study, {"inputs.clinical.exclude": ["left_hippocampus"]})
    assert plan.inputs["clinical"].columns == ("left_amygdala",)


def test_a_key_that_the_grid_would_set_again_is_refused(tmp_path):
    protocols = {"folds": {"evaluation.test": {"folds": 5}, "evaluation.seed": 1}, "locked": {"evaluation.test": None}}
    study = study_of(people(), tmp_path, grid={"protocol": protocols})
    with pytest.raises(InputError, match=r"--set evaluation\.test\.folds: the grid's 'protocol' sets this too"):
        load_tasks(study, {"evaluation.test.folds": 2})
    assert [task.study.evaluation.seed for task in load_tasks(study, {"evaluation.seed": 7})] == [1, 7]


def test_removing_a_key_switches_nothing_on(tmp_path):
    grid = {"match.age_within_years": [None, 2]}
    without, matched = load_tasks(study_of(people(), tmp_path, covariates={"age": "age", "sex": "sex"}, grid=grid))
    assert without.study.match is None and matched.study.match.age_within_years == 2
    with pytest.raises(InputError, match="write it as key=value"):
        parse_assignments(["filter.sex="])


def test_given_folds_are_described_as_they_are(tmp_path):
    study = study_of(people(120, 1), tmp_path, evaluation={"test": {"leave_out": "site"}, "inner_folds": 2})
    alzray.check(study)[0].fold_table.to_csv(tmp_path / "folds.csv")
    (plan,) = alzray.check(study | {"evaluation": {"test": {"folds": 3}, "fold_table": str(tmp_path / "folds.csv")}})
    assert plan.inner_folds == 2 and "stratified" not in methods.test_scheme(plan)


@pytest.mark.parametrize(
    ("changes", "times", "message"),
    [
        ({"match": {}, "covariates": {"age": "age", "sex": "sex"}}, "years", "has no groups to match"),
        ({"label.competing": None}, "years", r"status is 2 in \d+ rows"),
        ({}, "years.where(status > 0)", "subjects under `censored` have none"),
        ({}, "years.where((status > 0) | (noise < 0.5))", "subjects under `censored` have none"),
        ({"filter": {"years": {"min": 2}}}, "years", "not known at the visit"),
        ({"label.horizons": [2]}, "years.where(years > 8, years.clip(upper=1.95))", "ends just before 2"),
    ],
)
def test_risks_are_not_learnt_from_rows_that_their_outcome_chose(tmp_path, changes, times, message):
    frame = followed(600).drop_duplicates("id")
    frame["years"] = frame.eval(times, engine="python")
    study = study_of(frame, tmp_path, label=EVENT_LABEL, models={"m": {"family": "cox", "inputs": "clinical"}})
    with pytest.raises(InputError, match=message):
        alzray.check(study, changes)


def test_a_filter_is_taken_for_a_list_of_people_only_if_it_mostly_is_one(tmp_path):
    frame = people(120, 1).assign(family=np.arange(120).clip(5), excluded=["moved", *[""] * 119])
    (plan,) = alzray.check(study_of(frame, tmp_path, filter={"family": list(range(100)), "excluded": [""]}))
    assert plan.filters_by_id("family") and not plan.filters_by_id("excluded")
    frame["record"] = [*(f"R{number}" for number in range(12)), *[""] * 108]
    (plan,) = alzray.check(study_of(frame, tmp_path, filter={"record": ["", *frame["record"][:12]]}))
    assert plan.filters_by_id("record")


def test_a_time_that_only_the_first_visit_has_is_enough(tmp_path):
    frame = followed(300)
    frame["years"] = frame["years"].where(~frame["id"].duplicated())
    study = study_of(frame, tmp_path, label=EVENT_LABEL, models={"m": {"family": "cox", "inputs": "clinical"}})
    assert len(alzray.check(study)[0].cohort) == 300
