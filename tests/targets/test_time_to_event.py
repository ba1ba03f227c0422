"""Censored follow-up, against statsmodels, against counting by hand, and against a truth that is known."""

import itertools
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import CumIncidenceRight

import alzray
from alzray.cohort.visits import Visits
from alzray.models.catalogue import family, new_model
from alzray.models.contract import Recipe, Training
from alzray.models.cox_regression import CoxRegression
from alzray.targets.contract import CALIBRATE
from alzray.targets.predictions import Predictions
from alzray.targets.time_to_event import metrics
from alzray.targets.time_to_event.follow_up import censoring_weights, has_event_by, incidence
from alzray.targets.time_to_event.metrics import concordance, measured
from helpers import EVENT_LABEL, EVENTS, followed, stored, study_of, table_of

COX = {"table": {"family": "cox", "inputs": ["clinical"]}}


def tied_labels(rng, count=60):
    return np.c_[rng.integers(1, 8, count), rng.choice(3, count)].astype(float)


def labels_of(frame):
    return frame[["years", "status"]].to_numpy(dtype=float)


def as_one_fold(frame, risks):
    visits = np.arange(len(frame))
    return Predictions(
        EVENTS, visits, frame["id"].to_numpy(), 0 * visits, labels_of(frame), np.c_[risks, risks], visits
    )


@given(st.integers(0, 999))
def test_the_c_index_counts_every_comparable_pair(seed):
    rng = np.random.default_rng(seed)
    labels, risks, weights = tied_labels(rng, 30), rng.integers(0, 5, 30) / 5, rng.integers(1, 4, 30)
    wins = pairs = 0
    for first, second in itertools.permutations(range(30), 2):
        (time, status), (other_time, other_status) = labels[first], labels[second]
        if status == 1 and (other_time > time or (other_time == time and other_status != 1)):
            pairs += weights[first] * weights[second]
            wins += weights[first] * weights[second] * (1 + np.sign(risks[first] - risks[second])) / 2
    for most_paired_directly in (30, 1):
        with mock.patch.object(metrics, "_MOST_VISITS_PAIRED_DIRECTLY", most_paired_directly):
            assert concordance(labels, risks, 1.0 * weights[None])[0] == pytest.approx(wins / pairs)


def test_the_c_index_of_many_events_is_the_auc_of_two_times():
    rng = np.random.default_rng(0)
    is_early = rng.random(3000) < 0.4
    risks = is_early + rng.normal(size=3000)
    found = concordance(np.c_[2.0 - is_early, is_early], risks, np.ones((1, 3000)))
    assert found[0] == pytest.approx(roc_auc_score(is_early, risks))


@given(st.integers(0, 999), st.sampled_from([2, 3.5, 5]))
def test_weights_for_censoring_give_the_incidence_of_aalen_and_johansen(seed, horizon):
    labels = tied_labels(np.random.default_rng(seed))
    theirs = CumIncidenceRight(labels[:, 0], labels[:, 1].astype(int))
    expected = theirs.cinc[0][theirs.times <= horizon][-1]
    (known,) = censoring_weights(labels, [horizon], np.ones(60))
    assert known.sum() == pytest.approx(60)
    assert known @ has_event_by(labels, horizon) / 60 == pytest.approx(expected)
    assert incidence(labels, np.array([horizon]))[0] == pytest.approx(expected)


def test_metrics_under_censoring_are_those_without():
    rng = np.random.default_rng(0)
    marker = rng.normal(size=20_000)
    ends = np.c_[rng.uniform(0, 7, 20_000), rng.exponential(8 * np.exp(-marker)), rng.exponential(10, 20_000)]
    risks = 1 - np.exp(-0.4 * np.exp(marker))
    is_case = (ends[:, 1] <= 4) & (ends[:, 1] < ends[:, 2])
    frame = pd.DataFrame({"id": np.arange(20_000), "years": ends.min(axis=1), "status": ends.argmin(axis=1)})
    found = measured([2, 4], as_one_fold(frame, risks), np.ones((1, 20_000)))
    assert found["auc_4"][0] == pytest.approx(roc_auc_score(is_case, risks), abs=0.01)
    assert found["brier_4"][0] == pytest.approx(np.mean((risks - is_case) ** 2), abs=0.005)
    assert found["incidence_4"][0] == pytest.approx(is_case.mean(), abs=0.01)


def test_a_horizon_beyond_all_follow_up_has_no_metrics():
    frame = followed(200).query("years < 3.5 and (status == 0 or years < 3)")
    found = EVENTS.estimates(as_one_fold(frame, frame["true_risk"]))
    assert found["auc_4"]["value"] is None and found["incidence_4"]["value"] is None and found["auc_2"]["value"] > 0.6
    assert not EVENTS.requirements(found)[0].is_met


def test_cox_regression_equals_statsmodels_with_ties_and_weights():
    rng = np.random.default_rng(0)
    rows, copies = rng.normal(size=(200, 3)), rng.integers(1, 4, 200)
    times, is_event = np.ceil(rng.exponential(5 * np.exp(-rows[:, 0]))), rng.random(200) < 0.7
    ours = CoxRegression(alpha=0).fit(rows, np.c_[times, is_event], 1.0 * copies)
    theirs = PHReg(times.repeat(copies), rows.repeat(copies, axis=0), is_event.repeat(copies), ties="breslow").fit()
    np.testing.assert_allclose(ours.coef_, theirs.params, atol=1e-3)


@pytest.mark.parametrize("name", ["cox", "lightgbm", "xgboost", "random_forest", "extra_trees", "dense"])
def test_risks_from_all_visits_are_the_true_ones_with_death_competing(name, tmp_path):
    """One weight for each subject would make them too high, since the well have more visits."""

    def cohort(seed):
        frame = followed(1500, seed)
        rows = frame[["marker", "frailty"]].to_numpy()
        inputs = stored(rows[:, None], tmp_path / str(seed)) if name == "dense" else table_of(rows)
        return frame, Training(Visits({"x": inputs}), labels_of(frame), frame["id"].to_numpy())

    params = {"epochs": 3, "batch_size": 128, "learning_rate": 0.05, "schedule": "cosine"} if name == "dense" else {}
    if name.endswith(("forest", "trees")):
        params = {"min_samples_leaf": 100, "max_features": 1.0}
    model = new_model(Recipe(name, family(name, EVENTS).resolve(params), ("x",), EVENTS))
    model.fit(cohort(0)[1])
    frame, unseen = cohort(1)
    raw = model.predict(unseen.visits)[None]
    risks = EVENTS.fit_head(CALIBRATE, raw, unseen.labels, unseen.subjects).apply(raw)[:, -1]
    assert risks.mean() == pytest.approx(frame["true_risk"].mean(), rel=0.08)
    assert raw[0, :, -1].mean() == pytest.approx(frame["true_risk"].mean(), rel=0.2)
    assert np.abs(risks - frame["true_risk"]).mean() < (0.035 if name in ("cox", "dense") else 0.06)
    is_frail = frame["frailty"] > 1  # they die first, although their hazard of dementia is the same
    assert risks[is_frail].mean() == pytest.approx(frame["true_risk"][is_frail].mean(), rel=0.2)


def test_calibration_keeps_true_risks_when_the_frail_drop_out_sooner():
    rng = np.random.default_rng(0)
    marker = rng.normal(size=10_000)
    ends = np.c_[rng.exponential(6 * np.exp(-0.8 * marker)), rng.exponential(20 * np.exp(-marker))]
    true = -np.expm1(-np.outer(np.exp(marker) / 20, [2, 4]))
    head = EVENTS.fit_head(CALIBRATE, true[None], np.c_[ends.min(axis=1), ends.argmin(axis=1)], np.arange(10_000))
    assert np.abs(head.apply(true[None]) - true).mean() < 0.01


@given(st.integers(0, 999), st.sampled_from(["logistic", "mean"]))
def test_a_stack_gives_rising_risks_and_none_without_a_member(seed, method):
    rng = np.random.default_rng(seed)
    members = rng.random((2, 60, 2))
    members[0, :10], members[1, 5:20] = np.nan, np.nan
    head = EVENTS.fit_head(method, members, tied_labels(rng), np.arange(60))
    risks = head.apply(members)
    assert np.flatnonzero(np.isnan(risks[:, 0])).tolist() == [5, 6, 7, 8, 9]
    assert not (np.diff(risks, prepend=0, append=1) < 0).any() and set(head.decide(risks)) == {-1, 0, 1, 2}


def test_visits_on_or_after_the_event_are_listed_and_dates_count_from_each_visit(tmp_path):
    frame = followed(80)
    seen = pd.Timestamp("2010-01-13") + pd.to_timedelta(frame["age"].round() * 20, unit="D")
    days = np.ceil(frame["years"] * 365.25)
    days[:2], frame.loc[:1, "status"] = [0, -30], 1
    ended = seen + pd.to_timedelta(days, unit="D")
    frame = frame.assign(seen=seen.dt.strftime("%d/%m/%Y"), ended=ended.dt.strftime("%Y-%m-%d"))
    label = EVENT_LABEL | {"time": "ended", "since": "seen"}
    (plan,) = alzray.check(study_of(frame, tmp_path, label=label, models=COX))
    assert [(own.row, own.reason) for own in plan.cohort.excluded] == [
        (row, "the visit is on or after the event") for row in (0, 1)
    ]
    np.testing.assert_allclose(plan.cohort.labels[:, 0], days[2:] / 365.25)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label.horizons": [24, 48]}, "under 5 subjects are followed up to 48. The follow-up runs from"),
        ({"label.horizons": [0.001, 3]}, "under 5 subjects have the event by 0.001"),
        ({"label.time": "from_baseline"}, "does not count from each visit"),
        ({"label.event": ["yes"]}, "status has: 0, 1, 2"),
        ({"label.competing": [1, 2]}, "'1' is listed under both event and competing"),
        ({"inputs.clinical.columns": ["years"]}, "'years' is the label"),
        ({"inputs.clinical.columns": ["months"]}, "all but gives the time"),
        ({"inputs.clinical.columns": ["ever"]}, "all but tells who had the event"),
        (
            {"models.table.family": "svm"},
            "svm cannot predict a label of kind time_to_event. Use auto, a network, or one of cox,",
        ),
        ({"models.table.params": {"alpha": -1}}, "alpha: should be a number from 0"),
    ],
)
def test_mistakes_are_refused(changes, message, tmp_path):
    frame = followed(80)
    frame = frame.assign(months=12 * frame["years"], ever=np.where(frame["status"] == 1, "yes", "no"))
    frame["from_baseline"] = frame.groupby("id")["years"].transform("max")
    with pytest.raises(alzray.InputError, match=message):
        alzray.check(study_of(frame, tmp_path, label=EVENT_LABEL, models=COX), changes)


def test_a_horizon_that_nobody_reached_has_no_incidence():
    labels = np.array([[1.0, 0], [2.0, 1], [3.0, 0], [3.1, 1]])
    reached, beyond = censoring_weights(labels, [3, 5], np.ones(4))
    assert reached.sum() == pytest.approx(4) and not beyond.any()
