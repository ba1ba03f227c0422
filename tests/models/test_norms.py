"""Deviations from the training controls, and the weights of linear models."""

from dataclasses import replace

import numpy as np
import pytest

from alzray.basics.errors import InputError
from alzray.cohort.visits import Columns, Visits
from alzray.models.catalogue import family, load_model, new_model, save_model
from alzray.models.contract import Recipe, Training
from alzray.predictor.abnormal import most_abnormal
from helpers import classes, stored, training_of

COUNT = 600


def model_of(name, inputs, class_count=2, norm_inputs=(), **params):
    return new_model(Recipe(name, family(name).resolve(params), inputs, classes(class_count), norm_inputs=norm_inputs))


def aging_cohort(count=COUNT):
    """A volume falls with age, rises with head size, is larger in men, and is 3 SD smaller in patients."""
    rng = np.random.default_rng(0)
    labels = np.arange(count) % 2
    age, head, sex = (
        rng.uniform(55, 95, count),
        rng.normal(1500, 150, count),
        rng.choice(["F", "M"], count).astype(object),
    )
    true_deviation = rng.normal(size=count) - 3 * labels
    volume = 9 - 0.08 * age + 0.004 * head + 0.5 * (sex == "M") + 0.2 * true_deviation
    gappy = np.where(rng.random(count) < 0.4, np.nan, volume)
    table = Columns.of({"volume": volume, "gappy": gappy, "age": age, "sex": sex})
    return training_of(labels, table=table, norms=Columns.of({"age": age, "head": head, "sex": sex})), true_deviation


def test_deviations_are_those_from_the_controls_of_that_age_sex_and_head_size(tmp_path):
    training, true_deviation = aging_cohort()
    model = model_of("logistic", ("table",), norm_inputs=("norms",))
    model.fit(training.take(np.arange(400)))
    new = training.visits.take(np.arange(400, COUNT))
    found = model.deviations(new)
    assert np.abs(found["volume"] - true_deviation[400:]).mean() < 0.2
    has_value = np.isfinite(new.inputs["table"]["gappy"])
    assert np.abs(found["gappy"] - true_deviation[400:])[has_value].mean() < 0.25
    assert np.isnan(found["gappy"][~has_value]).all() and np.isnan(found["age"]).all() and "sex" not in found

    save_model(model, tmp_path)
    alone = [load_model(tmp_path).predict(new.take(np.array([row])))[0] for row in range(3)]
    np.testing.assert_allclose(alone, model.predict(new)[:3], atol=1e-5)


def test_models_with_and_without_deviations_share_a_fold_and_not_their_features():
    training, _ = aging_cohort()
    errors = []
    for norm_inputs in ((), ("norms",), ()):
        model = model_of("naive_bayes", ("table",), norm_inputs=norm_inputs)
        model.fit(training)
        errors.append(np.mean(model.predict(training.visits).argmax(axis=1) != training.labels))
    assert errors[0] == errors[2] > 0.25 and errors[1] < 0.12


def test_a_missing_age_is_named_and_too_few_controls_are_refused():
    training, _ = aging_cohort(40)
    model = model_of("logistic", ("table",), norm_inputs=("norms",))
    with pytest.raises(InputError, match=r"needs 10 controls .* one has 9"):
        model.fit(training.take(np.arange(18)))
    model.fit(training)
    new = training.visits.take(np.arange(2))
    new.inputs["norms"]["age"][0] = np.nan
    assert model.filled(new)["age"].tolist() == [True, False] and np.isfinite(model.predict(new)).all()
    assert np.isnan(model.deviations(new)["volume"]).tolist() == [True, False]
    first, second = most_abnormal([model], new, np.ones(2, dtype=bool))
    assert first == "unknown" != second


def test_a_gap_tells_nothing_at_any_age():
    training, _ = aging_cohort()
    model = model_of("logistic", ("gappy",), norm_inputs=("norms",))
    gappy = Columns.of({"gappy": training.visits.inputs["table"]["gappy"]})
    model.fit(training_of(training.labels, gappy=gappy, norms=training.visits.inputs["norms"]))
    is_gap = np.isnan(gappy["gappy"])
    blank = Visits({"gappy": gappy, "norms": training.visits.inputs["norms"]}).take(np.flatnonzero(is_gap))
    risks = model.predict(blank)[:, 1]
    assert np.ptp(risks) < 1e-6 and 0.3 < risks[0] < 0.7


def test_sites_that_differ_in_age_do_not_differ_in_their_deviations():
    training, _ = aging_cohort()
    age = training.visits.inputs["norms"]["age"]
    is_older_site = age + np.random.default_rng(1).normal(0, 8, COUNT) > 75
    training.visits.inputs["site"] = Columns.of({"site": np.where(is_older_site, "a", "b").astype(object)})
    model = new_model(replace(model_of("logistic", ("table",), norm_inputs=("norms",)).recipe, site_input="site"))
    model.fit(training)
    found = model.deviations(training.visits)
    for site in (is_older_site, ~is_older_site):
        assert abs(found["volume"][site & (training.labels == 0)].mean()) < 0.2
    assert np.isnan(found["age"]).all()

    new = training.visits.take(np.arange(2))
    new.inputs["site"]["site"][0] = "elsewhere"
    assert model.filled(new)["site"].tolist() == np.isnan(model.deviations(new)["volume"]).tolist() == [True, False]


def test_the_only_control_of_a_site_leaves_no_trace_of_their_own_in_its_term():
    training, _ = aging_cohort()
    rows = np.arange(COUNT)
    is_at_clinic = (rows == 0) | ((rows < 40) & (training.labels == 1))
    training.visits.inputs["site"] = Columns.of({"site": np.where(is_at_clinic, "clinic", "survey").astype(object)})
    model = new_model(replace(model_of("logistic", ("table",), norm_inputs=("norms",)).recipe, site_input="site"))
    model.fit(training)
    assert model.norms.state["slopes"][:-2].any() and not model.norms.state["slopes"][-2:].any()


def test_where_all_controls_are_women_a_man_is_compared_with_them():
    training, _ = aging_cohort()
    sex = training.visits.inputs["norms"]["sex"]
    model = model_of("logistic", ("table",), norm_inputs=("norms",))
    model.fit(training.take(np.flatnonzero((training.labels == 1) | (sex == "F"))))
    twins = training.visits.take(np.zeros(2, dtype=int))
    twins.inputs["norms"]["sex"][:] = ["F", "M"]
    as_woman, as_man = model.deviations(twins)["volume"]
    assert as_man == pytest.approx(as_woman, abs=0.01)


def test_the_visits_before_a_diagnosis_are_no_controls():
    training, _ = aging_cohort(40)
    converters = Training(training.visits, training.labels, (np.arange(40) // 2).astype(str).astype(object))
    with pytest.raises(InputError, match="one has 0"):
        model_of("logistic", ("table",), norm_inputs=("norms",)).fit(converters)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("params", [{}, {"keep_features": 50}])
def test_linear_weights_lie_on_the_voxels_that_differ(tmp_path, class_count, params):
    rng = np.random.default_rng(0)
    labels = np.arange(90) % class_count
    volumes = rng.normal(size=(90, 1, 12, 12, 12))
    volumes[:, 0, 2:4, 5:7, 8:10] -= 2 * labels[:, None, None, None]
    volumes[..., 0] = 0
    table = Columns.of(
        {"noise": rng.normal(size=90), "site": np.array([*"ABC"] * 30, dtype=object)[rng.permutation(90)]}
    )
    training = training_of(labels, table=table, scan=stored(volumes, tmp_path))
    model = model_of("logistic", ("table", "scan"), class_count, **params)
    model.fit(training)
    weights = model.linear_weights(training.visits)["scan"].reshape(12, 12, 12)
    assert weights[2:4, 5:7, 8:10].max() == np.sort(weights.ravel())[7] < 0 and not weights[..., 0].any()


def test_a_model_that_is_not_linear_has_no_weights(tmp_path):
    training = training_of(np.arange(20) % 2, scan=stored(np.random.default_rng(0).random((20, 1, 3, 3, 3)), tmp_path))
    for name in ("svm", "random_forest"):
        model = model_of(name, ("scan",))
        model.fit(training)
        assert model.linear_weights(Visits(training.visits.inputs)) == {}


def test_few_controls_of_other_ages_do_not_make_the_healthy_abnormal():
    training, _ = aging_cohort(6000)
    age, is_healthy = training.visits.inputs["norms"]["age"], training.labels == 0
    young, oldest = np.flatnonzero(age < 70), np.flatnonzero(is_healthy & (age > 90))
    shares = []
    for rows in np.array_split(young[:1200], 30):
        model = model_of("logistic", ("table",), norm_inputs=("norms",))
        model.fit(training.take(rows))
        shares.append(np.mean(np.abs(model.deviations(training.visits.take(oldest))["volume"]) > 2))
    assert np.mean(shares) < 0.2  # over half, by the controls' spread alone


def test_controls_without_a_head_size_do_not_widen_the_norm_and_no_deviation_is_capped():
    training, true_deviation = aging_cohort()
    training.visits.inputs["norms"]["head"][:300] = np.nan
    model = model_of("logistic", ("table",), norm_inputs=("norms",))
    model.fit(training)
    new = training.visits.take(np.arange(300, COUNT))
    assert np.abs(model.deviations(new)["volume"] - true_deviation[300:]).mean() < 0.35
    new.inputs["table"]["volume"][0] += 0.2 * 100
    assert model.deviations(new)["volume"][0] == pytest.approx(true_deviation[300] + 100, rel=0.15)


def test_an_old_clinic_with_four_controls_is_not_corrected_for_age_twice():
    training, true_deviation = aging_cohort(2000)
    is_old = training.visits.inputs["norms"]["age"] > 85
    is_at_clinic = is_old & (training.labels == 1)
    is_at_clinic[np.flatnonzero(is_old & (training.labels == 0))[:4]] = True
    training.visits.inputs["site"] = Columns.of({"site": np.where(is_at_clinic, "clinic", "survey").astype(object)})
    model = new_model(replace(model_of("logistic", ("table",), norm_inputs=("norms",)).recipe, site_input="site"))
    model.fit(training)
    errors = model.deviations(training.visits)["volume"] - true_deviation
    assert abs(errors[is_at_clinic].mean()) < 0.6
