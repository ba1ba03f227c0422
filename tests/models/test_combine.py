import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from alzray.basics.errors import InputError
from alzray.cohort.visits import Columns, Visits
from alzray.models.catalogue import family, load_model, new_model, save_model
from alzray.models.contract import Recipe
from alzray.models.encoder import Encoder
from alzray.models.fuzzy import fit_centres, memberships
from alzray.targets.classes.head import ClassHead, softmax
from alzray.targets.number.head import NumberHead
from alzray.targets.time_to_event.head import RiskHead
from alzray.targets.weights import thinned, visit_weights
from helpers import auc, classes, stored, table_of, training_of

LABELS = (np.random.default_rng(0).random(20_000) < 0.15).astype(int)
SUBJECTS = np.arange(len(LABELS))


def member(strength, seed, confidence=1.0):
    score = confidence * (strength * LABELS + np.random.default_rng(seed).normal(size=len(LABELS)))
    return softmax(np.c_[0 * score, score])


def calibrated(raw):
    return ClassHead.fit("calibrate", raw[None], LABELS, SUBJECTS).apply(raw[None])


def test_calibration_keeps_the_ranking_and_still_calls_a_rare_class():
    raw = member(1.5, 1, confidence=0.1)[None]
    head = ClassHead.fit("calibrate", raw, LABELS, SUBJECTS)
    calibrated = head.apply(raw)
    assert auc(LABELS, calibrated) == auc(LABELS, raw[0])
    for part in np.array_split(np.argsort(calibrated[:, 1]), 4):
        assert calibrated[part, 1].mean() == pytest.approx(LABELS[part].mean(), abs=0.015)
    assert head.decide(calibrated)[LABELS == 1].mean() > 0.7


def test_a_stack_beats_its_members_ignores_noise_and_copes_with_gaps():
    members = np.array([calibrated(member(1, 1)), calibrated(member(1, 2)), calibrated(member(0, 3))])
    members[1, ::3] = members[:, 5] = np.nan
    head = ClassHead.fit("logistic", members, LABELS, SUBJECTS)
    stacked, known = head.apply(members), np.arange(len(LABELS)) != 5
    assert np.isnan(stacked[5]).all() and np.isfinite(stacked[known]).all()
    assert auc(LABELS[known], stacked[known]) > auc(LABELS[known], members[0, known]) + 0.03
    assert np.ptp(head.weights[2] * members[2, known, 1]) < 0.05 * np.ptp(stacked[known, 1])


def test_a_stack_weighs_a_confident_guess_least():
    members = np.array([member(1, 1), member(1, 2), member(0, 3)])
    first, second, noise = ClassHead.fit("logistic", members, LABELS, SUBJECTS).weights
    assert noise < 0.2 * first and second == pytest.approx(first, rel=0.1)


def test_a_visit_without_the_stronger_member_gets_the_others_own_probability():
    members = np.array([calibrated(member(3, 1)), calibrated(member(1, 2))])
    head = ClassHead.fit("logistic", members, LABELS, SUBJECTS)
    members[0, :100] = np.nan
    np.testing.assert_allclose(head.apply(members)[:100], members[1, :100])


def test_votes():
    def voted(method, *ill):
        members = np.array([[[1 - p, p]] for p in ill])
        head = ClassHead(method, [0.5, 0.5], [], [], [])
        return head.decide(head.apply(members))[0]

    assert (voted("hard_vote", 0.6, 0.6, 0.01), voted("soft_vote", 0.6, 0.6, 0.01)) == (1, 0)
    assert (voted("hard_vote", 0.9, 0.4), voted("hard_vote", 0.6, 0.1)) == (1, 0)


def test_harmonisation_removes_site_effects_learnt_from_training_visits_only():
    sites = np.array(["a", "b"] * 100 + ["new"], dtype=object)
    values = np.random.default_rng(0).normal(size=(201, 1)) + 10 * (sites == "b")[:, None]
    visits = Visits({"x": table_of(values), "site": Columns.of({"site": sites})})
    encoder = Encoder(["x"], "site")
    encoder.fit_transform(visits.take(np.arange(100)))
    held = encoder.transform(visits.take(np.arange(100, 201)))[0][:, 0]
    assert abs(held[:-1:2].mean() - held[1::2].mean()) < 0.6
    assert held[-1] == pytest.approx((values[-1, 0] - values[:100].mean()) / values[:100].std(), abs=1e-4)


def test_fuzzy_clusters_are_named_by_the_labels_and_follow_the_membership_equation():
    values = np.r_[np.random.default_rng(0).normal(4, 0.2, 50), np.random.default_rng(1).normal(2, 0.2, 50)][:, None]
    centres = fit_centres(values, np.repeat([0, 1], 50), 2.0)
    np.testing.assert_allclose(centres[:, 0], [4, 2], atol=0.1)
    np.testing.assert_allclose(fit_centres(values, np.repeat([1, 0], 50), 2.0), centres[::-1])
    np.testing.assert_allclose(memberships(np.array([[2.5]]), np.array([[4.0], [2.0]]), 2.0), [[0.1, 0.9]])


def test_stage_two_keeps_its_answer_where_stage_one_is_sure_that_all_is_well():
    labels = np.arange(90) % 3
    volumes, csf = (labels > 0)[:, None] * 1.0, (labels == 2)[:, None] * 1.0
    params = family("hlm1").resolve({"stage1": "decision_tree", "biomarkers": "csf", "fuzzify": False})
    model = new_model(Recipe("hlm1", params, ("volumes", "csf"), classes(3)))
    model.fit(training_of(labels, volumes=table_of(volumes), csf=table_of(csf)))
    ((normal, mild, severe),) = model.predict(Visits({"volumes": table_of(volumes[:1]), "csf": table_of(csf[2:3])}))
    assert normal == 1 and severe > 10 * mild


@pytest.mark.parametrize("name", ["hlm1", "hlm2"])
def test_stage_two_needs_csf_and_stage_one_does_not(name):
    rng, labels = np.random.default_rng(0), np.arange(300) % 3
    volumes = rng.normal(size=(300, 3)) - 3 * (labels > 0)[:, None]
    csf = np.where(labels[:, None] == 0, np.nan, rng.normal(10, 1, (300, 2)) + 2 * (labels == 2)[:, None] * [1, -1])
    data = training_of(labels, volumes=table_of(volumes), csf=table_of(csf))
    test, stages = data.take(np.arange(150, 300)), {}
    for biomarkers in ("both", "volume"):
        model = new_model(
            Recipe(
                name,
                family(name).resolve({"biomarkers": biomarkers, "ratio": ["x0", "x1"]}),
                ("volumes", "csf"),
                classes(3),
            )
        )
        model.fit(data.take(np.arange(150)))
        predicted, later = model.predict(test.visits), test.labels > 0
        assert not np.any(list(model.filled(test.visits).values()))
        among = predicted[later, 1:] / predicted[later, 1:].sum(axis=1, keepdims=True)
        stages[biomarkers] = (
            auc(later.astype(int), np.c_[predicted[:, 0], 1 - predicted[:, 0]]),
            auc(test.labels[later] - 1, among),
        )
    assert stages["both"][0] == stages["volume"][0] > 0.95 and stages["both"][1] > 0.9 > 0.7 > stages["volume"][1]


@pytest.mark.parametrize("name", ["hlm1", "hlm2"])
def test_a_visit_without_csf_is_answered_by_its_volumes_alone(name, tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(600) % 3
    volumes = rng.normal(size=(600, 3)) - np.array([0, 4, 6])[labels, None]
    csf = rng.normal(10, 1, (600, 2)) + 4 * (labels == 2)[:, None]
    csf[:300][rng.random(300) < 0.2] = csf[300:] = np.nan
    data = training_of(labels, volumes=table_of(volumes), csf=table_of(csf))
    both, alone = (
        new_model(Recipe(name, family(name).resolve({"biomarkers": seen}), ("volumes", "csf"), classes(3)))
        for seen in ("both", "volume")
    )
    for model in (both, alone):
        model.fit(data.take(np.arange(300)))
    without = data.visits.take(np.arange(300, 600))
    save_model(both, tmp_path)
    predicted = load_model(tmp_path).predict(without)
    np.testing.assert_allclose(predicted, alone.predict(without))
    assert (predicted.argmax(axis=1)[labels[300:] == 2] == 2).mean() > 0.85
    assert not any(gaps.any() for gaps in both.filled(without).values())
    shutil.rmtree(tmp_path / "stage2-volumes")  # as format 1 stored it
    with pytest.raises(InputError, match="needs CSF for stage 2"):
        load_model(tmp_path).predict(without)


@given(visits=st.lists(st.integers(1, 300), min_size=3, max_size=12), seed=st.integers(0, 99))
def test_thinning_keeps_every_subjects_classes_and_weights_make_subjects_equal(visits, seed):
    subjects = np.repeat(np.arange(len(visits)), visits)
    labels = (np.random.default_rng(seed).random(len(subjects)) < 0.05).astype(int)
    kept = thinned(np.arange(len(subjects)), subjects, labels)
    assert set(zip(subjects[kept], labels[kept], strict=True)) == set(zip(subjects, labels, strict=True))
    assert np.bincount(subjects[kept]).max() <= max(5, 3 * np.median(visits)) + 2
    np.testing.assert_allclose(np.bincount(subjects, visit_weights(subjects)), 1)


def test_a_classifier_augments_its_training_frames_and_no_others(tmp_path):
    data = training_of(np.arange(10) % 2, frames=stored(np.random.default_rng(0).normal(size=(10, 2, 4, 30)), tmp_path))
    model = new_model(Recipe("knn", {}, ("frames",), classes(2), augment={"copies": 3, "noise": 0.1, "shift": 0.2}))
    model.fit(data)
    assert len(np.unique(model.estimator._fit_X, axis=0)) == 10 * 2 * 4
    assert len(model.encoder.transform(data.visits)[0]) == 10 * 2


def test_a_tied_vote_does_not_go_to_the_larger_class():
    members = np.array([calibrated(member(1, 1)), calibrated(member(1, 2))])
    head = ClassHead.fit("hard_vote", members, LABELS, SUBJECTS)
    is_tied = np.ptp(1 * (members[..., 1] > head.prior[1]), axis=0) == 1
    assert 0.35 < head.decide(head.apply(members))[is_tied].mean() < 0.65


@pytest.mark.parametrize("kind", ["classes", "number", "time_to_event"])
def test_a_stack_is_right_for_the_sicker_few_who_have_every_member(kind):
    rng = np.random.default_rng(0)
    is_tested = rng.random(6000) < 0.3
    first, second, noise = rng.normal(size=(3, 6000))
    severity = first + second + 2 * is_tested
    scores = np.array([first + 0.6, np.where(is_tested, second + 2, np.nan)])
    if kind == "number":
        head = NumberHead.fit("linear", members := scores[..., None], severity + noise, np.ones(6000), [None, None])
        expected = severity
    else:
        expected, risks = expit(severity - 2), expit(scores - 2)
        is_ill = 1 * (rng.random(6000) < expected)
        if kind == "classes":
            head = ClassHead.fit("logistic", members := np.stack([1 - risks, risks], axis=2), is_ill, np.arange(6000))
        else:
            head = RiskHead.fit("logistic", members := risks[..., None], np.c_[2 - is_ill, is_ill], [1.5])
    assert head.apply(members)[is_tested, -1].mean() == pytest.approx(expected[is_tested].mean(), rel=0.06)
