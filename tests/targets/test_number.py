from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import alzray
from alzray.display.words import interval
from alzray.evaluation.intervals import score_difference
from alzray.targets.catalogue import parse_target
from alzray.targets.contract import CALIBRATE
from alzray.targets.number.head import NumberHead
from alzray.targets.predictions import Predictions
from helpers import NUMBER, people, study_of

AGE = parse_target({"kind": "number", "column": "Age at scan"})
RIDGE = {"table": {"family": "ridge", "inputs": ["clinical"]}}


def as_one_fold(labels, predicted, margin=1.0):
    visits = np.arange(len(labels))
    ends = predicted[:, None] + [-margin, margin]
    return Predictions(NUMBER, visits, visits, 0 * visits, labels, predicted[:, None], ends)


@given(st.integers(0, 999), st.sampled_from([0, 1e6]))
def test_metrics_equal_scikit_learns(seed, offset):
    rng = np.random.default_rng(seed)
    labels = rng.normal(offset, 2, 30)
    predicted = labels + rng.normal(0.3, 1, 30)
    found = NUMBER.estimates(as_one_fold(labels, predicted))
    expected = {
        "r2": metrics.r2_score(labels, predicted),
        "mae": metrics.mean_absolute_error(labels, predicted),
        "rmse": metrics.root_mean_squared_error(labels, predicted),
        "correlation": np.corrcoef(labels, predicted)[0, 1],
        "coverage": np.mean(np.abs(labels - predicted) <= 1),
    }
    assert {name: own["value"] for name, own in found.items()} == pytest.approx(expected)
    assert all(own["low"] <= own["value"] <= own["high"] for own in found.values())


def test_a_small_site_with_like_labels_does_not_ruin_the_score():
    labels = np.r_[np.linspace(15, 30, 60), 29, 29, 29.1]
    predicted = labels + np.random.default_rng(0).normal(size=63)
    sites = np.r_[np.arange(60) % 3, 3, 3, 3]
    first, second = (replace(as_one_fold(labels, own), folds=sites) for own in (predicted, predicted + 2))
    scores = [metrics.r2_score(labels, own) for own in (predicted, predicted + 2)]
    assert NUMBER.estimates(first)["r2"]["value"] == pytest.approx(scores[0])
    assert score_difference(first, second)["value"] == pytest.approx(scores[0] - scores[1])


def test_a_constant_prediction_has_no_correlation_and_does_not_beat_the_mean():
    found = NUMBER.estimates(as_one_fold(np.arange(20.0), np.full(20, 9.5)))
    assert found["correlation"]["value"] is None and found["r2"]["value"] == pytest.approx(0)
    assert not NUMBER.requirements(found)[0].is_met


def test_a_model_of_noise_does_not_beat_shuffled_labels(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 101)), columns=["score", *(f"c{at}" for at in range(100))]).round(3)
    study = study_of(
        frame.assign(id=[f"p{at}" for at in range(150)]),
        tmp_path,
        name="noise",
        label={"kind": "number", "column": "score"},
        inputs={"clinical": {"kind": "table", "columns": ["c*"]}},
        models=RIDGE,
    )
    found = alzray.run(study, tmp_path / "out").metrics
    assert not found["comparisons"]["best"]["controls"]["shuffled"]["beaten"]
    assert 0 <= found["controls"]["shuffled"]["r2"]["value"] < 0.02


def test_prediction_intervals_hold_95_percent_of_new_people_also_from_a_small_cohort():
    rng, shares = np.random.default_rng(0), []
    for _ in range(100):
        labels = rng.normal(70, 8, 1060)
        members = (labels / 2 + rng.standard_t(4, 1060) * 2)[None, :, None]
        head = NUMBER.fit_head(CALIBRATE, members[:, :60], labels[:60], np.arange(60))
        low, high = head.decide(head.apply(members[:, 60:]))[:, :2].T
        shares.append(np.mean((low <= labels[60:]) & (labels[60:] <= high)))
    assert 0.94 < np.mean(shares) < 0.97


def test_the_corrected_gap_does_not_follow_age_and_shows_an_older_brain():
    rng = np.random.default_rng(0)
    ages = rng.uniform(20, 90, 4000)
    members = (ages + rng.normal(0, 15, 4000))[None, :, None]
    head = AGE.fit_head(CALIBRATE, members[:, :2000], ages[:2000], np.arange(2000))
    usual, older = (head.apply(members[:, 2000:] + years) for years in (0, 10))
    gaps = [AGE.gap_columns(ages[2000:], own, head.decide(own))["gap"] for own in (usual, older)]
    assert np.corrcoef(usual[:, 0] - ages[2000:], ages[2000:])[0, 1] < -0.5
    assert abs(np.corrcoef(gaps[0], ages[2000:])[0, 1]) < 0.06 and abs(gaps[0].mean()) < 0.7 and gaps[1].mean() > 5
    assert parse_target({"kind": "number", "column": "stage"}).gap_column is None


@pytest.mark.parametrize("method", ["linear", "mean"])
def test_a_stack_stays_on_the_scale_and_does_without_a_member(method):
    rng, target = np.random.default_rng(0), parse_target({"kind": "number", "column": "mmse", "min": 0, "max": 30})
    labels = rng.uniform(15, 30, 200)
    members = (labels + rng.normal(0, [[1], [4]], (2, 200)))[..., None]
    members[0, :10], members[1, 5:20] = np.nan, np.nan
    head = target.fit_head(method, members, labels, np.arange(200))
    values = head.apply(members)
    assert np.flatnonzero(np.isnan(values)).tolist() == [5, 6, 7, 8, 9]
    assert np.nanmax(values) == np.nanmax(head.decide(values)[:, :2]) == 30
    assert head.weights[0] > 2 * head.weights[1] if method == "linear" else head.weights == [0.5, 0.5]


def test_a_visit_without_the_stronger_member_gets_an_interval_that_holds():
    rng = np.random.default_rng(0)
    labels = rng.normal(20, 5, 3000)
    raw = (labels + rng.normal(0, [[1], [4]], (2, 3000)))[:, None, :, None]
    members = np.array([NUMBER.fit_head(CALIBRATE, own, labels, np.arange(3000)).apply(own) for own in raw])
    members[0, 980:2000] = np.nan
    head = NUMBER.fit_head("linear", members[:, :1000], labels[:1000], np.arange(1000))
    values = head.apply(members)
    low, high = head.decide(values, np.isfinite(members[..., 0]))[:, :2].T
    is_inside = (low <= labels) & (labels <= high)
    np.testing.assert_allclose(values[1000:2000], members[1, 1000:2000])
    assert [is_inside[1000:2000].mean(), is_inside[2000:].mean()] == pytest.approx([0.95, 0.95], abs=0.025)


def test_every_fold_gets_its_share_of_high_and_low_labels(tmp_path):
    study = study_of(people(90, visits=1), tmp_path, label={"kind": "number", "column": "marker"}, models=RIDGE)
    (plan,) = alzray.check(study, {"inputs.clinical.columns": ["noise"]})
    highest = np.argsort(plan.cohort.labels)[-18:]
    assert [np.isin(split.test, highest).sum() for split in plan.splits[:3]] == [6, 6, 6]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label.column": "sex"}, "should hold numbers"),
        ({"label.max": 80}, r"line \d+: age is 8\d, outside the label's `min` and `max`"),
        ({"label.column": "coded"}, "column 'coded' has 999"),
        ({"inputs.clinical.columns": ["born"]}, "all but gives the label: their correlation is 1.000"),
        (
            {"models.table.family": "logistic"},
            "logistic cannot predict a label of kind number. Use auto, a network, or one of ridge,",
        ),
        ({"models.table.deviations": True}, "one is the label here"),
        ({"match": {}}, "no groups to match"),
    ],
)
def test_mistakes_are_refused(changes, message, tmp_path):
    frame = people()
    frame = frame.assign(born=2020 - frame["age"], coded=frame["age"].mask(frame.index == 3, 999))
    settings = {"label": {"kind": "number", "column": "age"}, "covariates": {"age": "age", "sex": "sex"}}
    with pytest.raises(alzray.InputError, match=message):
        alzray.check(study_of(frame, tmp_path, models=RIDGE, **settings), changes)


def test_the_gap_is_free_of_age_with_or_without_the_stronger_member():
    rng = np.random.default_rng(0)
    ages, has_both = rng.uniform(50, 90, 3000), rng.random(3000) < 0.7
    members = []
    for error in (rng.normal(0, 14, 3000), np.where(has_both, rng.normal(0, 4, 3000), np.nan)):
        raw = (ages + error)[None, :, None]
        members.append(NumberHead.fit("calibrate", raw, ages, np.ones(3000), [None, None]).apply(raw))
    members = np.array(members)
    head = NumberHead.fit("linear", members, ages, np.ones(3000), [None, None])
    values = head.apply(members)
    gaps = AGE.gap_columns(ages, values, head.decide(values, np.isfinite(members[..., 0])))["gap"]
    assert max(abs(np.corrcoef(ages[rows], gaps[rows])[0, 1]) for rows in (has_both, ~has_both)) < 0.08


def test_an_error_in_a_small_unit_keeps_its_digits():
    assert interval({"value": 3.1e-4, "low": 2.5e-4, "high": 3.77e-4}) == "0.000310 (0.000250 to 0.000377)"
