import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from alzray.basics.installed import PACKAGE
from alzray.evaluation.intervals import estimates, mean_score, score_difference
from alzray.evaluation.shuffled import shuffled_labels
from alzray.targets.classes.head import softmax
from alzray.targets.decision_curve import Outcomes, net_benefit
from alzray.targets.predictions import Predictions
from helpers import classes


def predictions(labels, probabilities, subjects=None, folds=None):
    visits = np.arange(len(labels))
    subjects, folds = (visits if subjects is None else subjects), (0 * visits if folds is None else folds)
    return Predictions(
        classes(probabilities.shape[1]), visits, subjects, folds, labels, probabilities, probabilities.argmax(axis=1)
    )


def binary(scores):
    return softmax(np.c_[0 * scores, scores])


@given(st.integers(2, 4), st.integers(0, 999))
def test_metrics_equal_scikit_learns(n_classes, seed):
    labels = np.arange(40) % n_classes
    probabilities = softmax(
        np.random.default_rng(seed).integers(0, 3, (40, n_classes)) + np.eye(n_classes)[labels]
    ).round(12)
    called, average = probabilities.argmax(axis=1), "binary" if n_classes == 2 else "macro"
    found = estimates(predictions(labels, probabilities))
    matrix = metrics.confusion_matrix(labels, called)
    specificity = [
        np.delete(np.delete(matrix, c, 0), c, 1).sum() / np.delete(matrix, c, 0).sum() for c in range(n_classes)
    ]
    expected = {
        "auc": metrics.roc_auc_score(
            labels, probabilities[:, 1] if n_classes == 2 else probabilities, multi_class="ovr"
        ),
        "accuracy": metrics.accuracy_score(labels, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, called),
        "precision": metrics.precision_score(labels, called, average=average, zero_division=0),
        "sensitivity": metrics.recall_score(labels, called, average=average),
        "specificity": specificity[1] if n_classes == 2 else np.mean(specificity),
        "f1": metrics.f1_score(labels, called, average=average),
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
    assert all(0 <= found[name]["low"] <= found[name]["value"] <= found[name]["high"] <= 1 for name in expected)
    assert found["confusion_matrix"]["value"] == matrix.tolist()


@pytest.mark.parametrize("slope", [0.5, 1, 2])
def test_the_metrics_of_probabilities_equal_scikit_learns_and_statsmodels(slope):
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 1.5, 2000)
    labels = (rng.random(2000) < binary(slope * scores - 0.5)[:, 1]).astype(int)
    found = estimates(predictions(labels, binary(scores)))
    false_alarms, sensitivities, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    line = GLM(labels, np.c_[np.ones(2000), scores], Binomial()).fit()
    expected = {
        "brier": metrics.brier_score_loss(labels, binary(scores)[:, 1]),
        "sensitivity_at_90": sensitivities[false_alarms <= 0.1].max(),
        "calibration_slope": line.params[1],
        "calibration_intercept": GLM(labels, np.ones(2000), Binomial(), offset=scores).fit().params[0],
    }
    assert {name: found[name]["value"] for name in expected} == pytest.approx(expected)
    ends = [found["calibration_slope"][end] for end in ("low", "high")]
    assert ends == pytest.approx(line.conf_int()[1], rel=0.03) and ends[0] < slope < ends[1]


def test_classes_that_separate_have_no_calibration_slope():
    labels = np.tile([0, 1], 10)
    assert estimates(predictions(labels, binary(labels - 0.5)))["calibration_slope"]["value"] is None


def test_each_class_has_its_own_metrics():
    labels = np.arange(60) % 3
    probabilities = softmax(np.random.default_rng(0).normal(size=(60, 3)) + np.eye(3)[labels])
    found = classes(3).details(predictions(labels, probabilities))["per_class"]
    recalls = metrics.recall_score(labels, probabilities.argmax(axis=1), average=None)
    assert [own["sensitivity"]["value"] for own in found.values()] == pytest.approx(recalls)
    assert found["2"]["auc"]["value"] == pytest.approx(metrics.roc_auc_score(labels == 2, probabilities[:, 2]))


def test_net_benefit_weighs_false_alarms_by_the_odds_of_the_threshold():
    outcomes = Outcomes(np.array([0.9, 0.5, 0.3, 0.1]), np.array([True, False, True, False]), np.full(4, 0.25))
    assert net_benefit(outcomes, np.array([0.2, 0.4, 0.8])) == pytest.approx([(2 - 1 / 4) / 4, (1 - 2 / 3) / 4, 1 / 4])


def test_repeating_the_same_folds_does_not_pass_for_new_subjects():
    labels, folds = np.tile([0, 1], 50), np.arange(100) // 20
    once = predictions(labels, binary(labels + np.random.default_rng(0).normal(size=100)), folds=folds)
    repeated = replace(once.where(np.tile(np.arange(100), 10)), folds=np.arange(1000) // 20)
    first, second = (estimates(own) for own in (once, repeated))
    widths = [own["auc"]["high"] - own["auc"]["low"] for own in (first, second)]
    assert widths[1] / widths[0] == pytest.approx(np.sqrt((1 / 50 + 1 / 4) / (1 / 5 + 1 / 4)), rel=0.05)
    assert first["confusion_matrix"]["value"] == second["confusion_matrix"]["value"]


def test_only_the_targets_name_their_metrics():
    naming = {
        file.relative_to(PACKAGE).parts[0]
        for file in PACKAGE.rglob("*.py")
        for line in file.read_text().splitlines()
        if re.search(r"(?i)\bauc\b|_auc\b|balanced_accuracy|c_index|\brmse\b", line) and ">>>" not in line
    }
    assert naming == {"targets"}


def test_folds_are_averaged_and_not_pooled():
    labels, folds = np.tile([0, 1], 20), np.repeat([0, 1], 20)
    found = estimates(predictions(labels, binary(labels + 5.0 * folds), folds=folds))["auc"]
    assert found["value"] == 1 and found["low"] < 0.95


def test_a_fold_of_one_class_does_not_flatter_precision():
    labels, folds = np.r_[np.tile([0, 1], 10), np.ones(10, dtype=int)], np.repeat([0, 1], [20, 10])
    found = estimates(predictions(labels, binary(np.ones(30)), folds=folds))
    assert found["precision"]["value"] == found["balanced_accuracy"]["value"] == 0.5


def test_repeated_visits_do_not_narrow_an_interval():
    labels = np.tile([0, 1], 20)
    scores = labels + np.random.default_rng(0).normal(size=40)
    once = estimates(predictions(labels, binary(scores)))["auc"]
    assert estimates(predictions(labels.repeat(5), binary(scores.repeat(5)), np.arange(40).repeat(5)))[
        "auc"
    ] == pytest.approx(once)


def test_intervals_cover_a_locked_test_sets_true_auc():
    rng, labels, truth = np.random.default_rng(0), np.tile([0, 1], 15), norm.cdf(1.8 / np.sqrt(2))
    found = [estimates(predictions(labels, binary(1.8 * labels + rng.normal(size=30))))["auc"] for _ in range(200)]
    assert np.mean([estimate["low"] <= truth <= estimate["high"] for estimate in found]) >= 0.92


def test_a_paired_difference_is_tight_for_like_models_and_honest_for_a_perfect_one():
    rng, labels = np.random.default_rng(0), np.tile([0, 1], 30)
    scores = labels + rng.normal(size=60)
    first, second = (predictions(labels, binary(scores + rng.normal(0, 0.05, 60))) for _ in range(2))
    assert score_difference(first, first) == {"value": 0, "low": 0, "high": 0}
    assert -0.03 < score_difference(first, second)["low"] < 0
    perfect = score_difference(predictions(labels, binary(1.0 * labels)), predictions(labels, binary(0.0 * labels)))
    assert perfect["value"] == 0.5 and perfect["low"] < 0.48


def test_shuffling_moves_whole_subjects_within_their_fold():
    subjects = np.repeat(np.arange(20), np.arange(20) % 3 + 1)
    labels, folds = subjects % 2, subjects // 10
    for drawn in (draws := shuffled_labels(labels, subjects, folds, 20, seed=0)):
        by_subject = [set(drawn[subjects == subject]) for subject in range(20)]
        assert (
            all(len(found) == 1 for found in by_subject)
            and by_subject[:10].count({1}) == by_subject[10:].count({1}) == 5
        )
    assert len(np.unique(draws, axis=0)) == 20


def test_a_constant_scores_as_chance_for_certain_and_adds_no_doubt_to_a_difference():
    labels = np.arange(40) % 2
    model = predictions(labels, binary(labels + np.random.default_rng(0).normal(size=40)))
    constant = predictions(labels, binary(np.zeros(40)))
    assert estimates(constant)["auc"] == {"value": 0.5, "low": 0.5, "high": 0.5}
    assert score_difference(model, constant) == {end: at - 0.5 for end, at in estimates(model)["auc"].items()}


def test_a_tiny_site_does_not_decide_the_score():
    labels, folds = np.tile([0, 1], 101), np.repeat([0, 1, 2], [100, 100, 2])
    scores = np.r_[1.2 * labels[:200] + np.random.default_rng(0).normal(size=200), 1, 0]
    own = predictions(labels, binary(scores), folds=folds)
    large = estimates(own.where(folds < 2))["auc"]["value"]
    assert estimates(own)["auc"]["value"] == pytest.approx(large * 2 / 2.04) == mean_score(own)
    guess = predictions(labels, binary(np.random.default_rng(1).normal(size=202)), folds=folds)
    assert score_difference(own, guess)["value"] == pytest.approx(mean_score(own) - mean_score(guess))


def test_the_interval_holds_when_each_fold_has_one_case():
    labels, folds = np.repeat([0, 1], [100, 10]), np.arange(110) % 10
    rng = np.random.default_rng(0)
    found = [estimates(predictions(labels, binary(rng.normal(size=110)), folds=folds))["auc"] for _ in range(60)]
    assert sum(own["low"] < 0.5 < own["high"] for own in found) >= 57
    assert np.mean([own["high"] - own["low"] for own in found]) > 4 * np.std([own["value"] for own in found])


def test_small_folds_do_not_each_choose_their_own_threshold():
    labels, folds = np.tile([0, 1], 50), np.arange(100) // 20
    scores = labels + np.random.default_rng(0).normal(size=100)
    false_alarms, sensitivities, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    found = estimates(predictions(labels, binary(scores), folds=folds))["sensitivity_at_90"]
    assert found["value"] == pytest.approx(sensitivities[false_alarms <= 0.1].max())


def test_the_intercepts_of_three_classes_do_not_cancel():
    labels = np.repeat([0, 1, 2], [60, 100, 240])
    evidence = np.eye(3)[labels] + np.random.default_rng(0).normal(size=(400, 3))
    found = estimates(predictions(labels, softmax(evidence + np.log([0.6, 0.25, 0.15]))))
    assert abs(found["calibration_intercept"]["value"]) > 1.8


def test_one_call_for_all_does_not_beat_chance_where_a_class_is_absent():
    labels = np.tile([0, 2], 60)
    found = estimates(predictions(labels, softmax(np.random.default_rng(0).normal(size=(120, 3)) + 9 * np.eye(3)[0])))
    (calls,) = classes(3).requirements(found)
    assert found["balanced_accuracy"]["value"] == 0.5 and not calls.is_met and "0.50" in calls.bar


def test_repeats_may_lack_different_visits_and_keep_each_classs_number():
    labels = np.tile([0, 1], 15)
    rng = np.random.default_rng(1)
    once = predictions(labels, binary(labels * 1.0))
    twice = replace(once.where(np.tile(np.arange(30), 2)), folds=np.arange(60) // 10)
    first, second = (replace(twice, values=binary(rng.normal(size=60))) for _ in range(2))
    kept = np.arange(60) != 3
    assert score_difference(first, second.where(kept)) == score_difference(first.where(kept), second.where(kept))
    one_wrong = replace(twice, decisions=np.where(np.arange(60) < 6, 1 - twice.labels, twice.labels))
    assert np.sum(estimates(one_wrong)["confusion_matrix"]["value"], axis=1).tolist() == [15, 15]


def test_a_large_site_with_one_case_keeps_its_controls():
    labels = np.r_[np.zeros(200, dtype=int), 1, np.tile([0, 1], 60)]
    is_called = np.r_[np.arange(200) % 2, 1, labels[201:]]
    found = estimates(predictions(labels, binary(is_called - 0.5), folds=np.repeat([0, 1, 2], [201, 60, 60])))
    assert found["specificity"]["value"] == pytest.approx((0.5 + 2 * 120 / 201) / (1 + 2 * 120 / 201))
    assert 130 < found["confusion_matrix"]["low"][0][0] < 160 < found["confusion_matrix"]["high"][0][0] < 190
