import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics

from alzray.evaluation.intervals import estimates, score_difference
from alzray.evaluation.shuffled import shuffled_labels
from alzray.targets.classes.head import softmax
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
