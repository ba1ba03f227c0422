import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import alzray
from alzray.basics.errors import InputError
from alzray.cohort.cohort import Cohort
from alzray.cohort.spec import CohortSpec
from alzray.cohort.splits import make_fold_table, splits_of
from alzray.targets.classes.target import Classes
from helpers import people, study_of


def split(subjects, labels, test, seed):
    classes = tuple(map(str, range(labels.max() + 1)))
    spec = {"cohort": "c.csv", "subject": "id", "label": {"column": "dx", "classes": classes}}
    cohort = Cohort(
        None, np.arange(len(labels)), subjects, labels, Classes.named(classes), np.zeros(len(labels), dtype=bool)
    )
    table = make_fold_table(
        cohort, CohortSpec.parse(spec | {"evaluation": {"test": test, "inner_folds": 3, "seed": seed}})
    )
    return table, splits_of(table, subjects)


@given(
    st.lists(st.integers(8, 30), min_size=2, max_size=4),
    st.sampled_from([{"folds": 2}, {"folds": 5}, {"fraction": 0.2}, {"fraction": 0.5}]),
    st.integers(0, 1000),
)
def test_subjects_stay_whole_and_folds_stay_stratified(sizes, test, seed):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(sum(sizes)), rng.integers(1, 5, sum(sizes)))
    labels, subjects = np.repeat(np.arange(len(sizes)), sizes)[person], person.astype(str).astype(object)
    table, splits = split(subjects, labels, test, seed)
    for outer in splits:
        assert sorted([*outer.train, *outer.test]) == list(range(len(labels)))
        for first, second in [(outer.train, outer.test), *outer.inner_folds()]:
            assert not set(subjects[first]) & set(subjects[second])
        assert all(len(set(labels[held])) == len(sizes) for _, held in outer.inner_folds())
    tested = np.concatenate([outer.test for outer in splits])
    assert len(set(tested)) == len(tested)
    if "folds" in test:
        counts = np.array(
            [[len(set(subjects[s.test][labels[s.test] == c])) for c in range(len(sizes))] for s in splits[:-1]]
        )
        assert len(tested) == len(labels) and np.ptp(counts, axis=0).max() <= 1
    order = rng.permutation(len(labels))
    pd.testing.assert_frame_equal(split(subjects[order], labels[order], test, seed)[0], table)


def test_leave_out_tests_one_site_at_a_time(tmp_path):
    frame = people()
    plan = alzray.check(study_of(frame, tmp_path, evaluation={"test": {"leave_out": "site"}}))[0]
    assert [set(frame["site"][s.test]) for s in plan.splits] == [{"north"}, {"south"}, {"west"}, set()]
    frame.loc[0, "site"] = "west"
    with pytest.raises(InputError, match="changes within subjects person000"):
        alzray.check(study_of(frame, tmp_path, evaluation={"test": {"leave_out": "site"}}))


def test_an_external_cohort_is_locked_away_and_shares_nobody(tmp_path):
    frame = people()
    study = study_of(frame[:80], tmp_path, evaluation={"test": {"cohort": str(tmp_path / "other.csv")}})
    frame[80:].to_csv(tmp_path / "other.csv", index=False, sep=";", decimal=",")
    plan = alzray.check(study)[0]
    (only,) = plan.splits
    assert list(plan.cohort.rows[only.test]) == list(range(40)) and len(only.train) == 80
    assert list(plan.cohort.table.numbers("marker")) == list(frame["marker"])
    frame[78:].to_csv(tmp_path / "other.csv", index=False)
    with pytest.raises(InputError, match="person039 also in the training cohort"):
        alzray.check(study)


def test_joined_cohorts_share_nobody_with_an_external_one_which_needs_two_classes(tmp_path):
    frame, other = people(), tmp_path / "other.csv"
    study = study_of(
        frame, tmp_path, cohort={"a": str(tmp_path / "cohort.csv")}, evaluation={"test": {"cohort": str(other)}}
    )
    frame[:8].to_csv(other, index=False)
    with pytest.raises(InputError, match="also in the training cohort"):
        alzray.check(study)
    frame.assign(id="new" + frame["id"]).replace({"AD": "Dementia"}).to_csv(other, index=False)
    with pytest.raises(InputError, match=r"fewer than two classes.*CN, Dementia"):
        alzray.check(study)


@pytest.mark.parametrize("scheme", [{"leave_out": "site"}, {"folds": 4}, {"fraction": 0.2}])
def test_a_stored_fold_table_must_follow_the_studys_scheme(tmp_path, scheme):
    study = study_of(people(), tmp_path)
    alzray.check(study)[0].fold_table.to_csv(tmp_path / "folds.csv")
    with pytest.raises(InputError, match="made under another"):
        alzray.check(study, {"evaluation.test": scheme, "evaluation.fold_table": str(tmp_path / "folds.csv")})


def test_a_stored_fold_table_cannot_train_on_its_test_subjects(tmp_path):
    study = study_of(people(), tmp_path)
    table = alzray.check(study)[0].fold_table
    table["inner_0"] = table["inner_final"]
    table.to_csv(tmp_path / "folds.csv")
    with pytest.raises(InputError, match="in fold 0, each subject must be tested or trained on"):
        alzray.check(study, {"evaluation.fold_table": str(tmp_path / "folds.csv")})


@pytest.mark.parametrize(
    "evaluation", [{"test": {"fraction": 0.2}}, {"test": {"folds": 3}, "repeats": 2, "inner_folds": 3}]
)
def test_a_cohort_that_has_grown_keeps_its_folds_and_its_new_subjects_join_them(tmp_path, evaluation):
    grown = people(100)
    first = grown[grown["id"].isin(grown["id"].unique()[:85])]
    before = alzray.check(study_of(first, tmp_path, evaluation=evaluation))[0].fold_table
    before.to_csv(tmp_path / "folds.csv")
    kept = evaluation | {"fold_table": str(tmp_path / "folds.csv"), "inner_folds": 7}
    (plan,) = alzray.check(study_of(grown, tmp_path, evaluation=kept))
    pd.testing.assert_frame_equal(plan.fold_table.loc[before.index], before, check_index_type=False)
    assert len(plan.fold_table) == 100 and plan.fold_table.max().equals(before.max())
    assert all(len(outer.train) + len(outer.test) == len(grown) for outer in plan.splits)

    before[:70].to_csv(tmp_path / "folds.csv")
    with pytest.raises(InputError, match="may lack up to 20%"):
        alzray.check(study_of(grown, tmp_path, evaluation=kept))


def test_a_new_site_has_no_fold_in_an_earlier_table(tmp_path):
    frame = people(100, visits=1).assign(clinic=["a"] * 45 + ["b"] * 45 + ["c"] * 10)
    evaluation = {"test": {"leave_out": "clinic"}}
    alzray.check(study_of(frame[:90], tmp_path, evaluation=evaluation))[0].fold_table.to_csv(tmp_path / "folds.csv")
    with pytest.raises(InputError, match="made under another"):
        alzray.check(study_of(frame, tmp_path, evaluation=evaluation | {"fold_table": str(tmp_path / "folds.csv")}))
