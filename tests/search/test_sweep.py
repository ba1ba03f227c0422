from types import SimpleNamespace

import numpy as np
import pytest

from alzray.basics.errors import InputError, PassingError
from alzray.cohort.splits import Split
from alzray.models.catalogue import family
from alzray.models.contract import Recipe
from alzray.models.fits import FoldCache
from alzray.search.choice import choose
from alzray.search.queue import Budget, TrialQueue
from alzray.search.records import Records
from alzray.search.spaces import load_space
from alzray.search.sweep import Sweep
from alzray.store.place import Place
from helpers import classes, stored, table_of, training_of

NUMBERS = np.random.default_rng(0).normal(size=(200, 3))
LINEAR = training_of((NUMBERS[:, 0] + np.random.default_rng(1).normal(size=200) > 0).astype(int), x=table_of(NUMBERS))
CROSSED = training_of((NUMBERS[:, 0] * NUMBERS[:, 1] > 0).astype(int), x=table_of(NUMBERS))
CHEAP = "{logistic: null, svm: null, knn: null, naive_bayes: null, decision_tree: null}"


def sweep_of(folder, trials, data=LINEAR, space=CHEAP, first_batch=4, name="m"):
    folder.mkdir(exist_ok=True)
    (folder / "space.yaml").write_text(space)
    split = Split("0", np.arange(200), np.arange(200) % 4, np.arange(0))
    return Sweep(
        name,
        Recipe("auto", {}, ("x",), classes()),
        load_space("auto", {}, Place(folder / "space.yaml"), "m", classes()),
        split,
        Records(Place(folder), data),
        trials,
        first_batch,
    )


def drain(sweep, data=LINEAR, order=1, budgets=None):
    """Runs each batch's trials in the given order, and returns how many ran."""
    queue, folds, count = TrialQueue([sweep], budgets or {}), FoldCache(data), 0
    while not queue.is_done:
        for trial in list(iter(queue.next_trial, None))[::order]:
            trial.run(data, folds.values_of)
            queue.finish(trial)
            count += 1
    return count


def history(sweep):
    return [(trial.recipe, result.state, result.scores) for trial, result in sweep.finished]


def test_the_seed_fixes_a_sweep_in_any_order_and_more_trials_extend_it(tmp_path):
    whole = sweep_of(tmp_path / "whole", 18)
    assert drain(whole, order=-1) == 18 and drain(sweep_of(tmp_path / "parts", 7)) == 7
    extended = sweep_of(tmp_path / "parts", 18)
    assert drain(extended) == 11 and history(extended) == history(whole)
    assert [recipe.family for recipe, _, _ in history(whole)[:5]] == [
        "logistic",
        "svm",
        "knn",
        "naive_bayes",
        "decision_tree",
    ]
    assert any(state == "pruned" and len(scores) < 4 for _, state, scores in history(whole))


@pytest.mark.parametrize(("first_batch", "expected"), [(4, [1, 4, 5, 10, 20]), (12, [1, 12, 13, 14])])
def test_each_batch_is_as_large_as_all_before_it(tmp_path, first_batch, expected):
    queue, folds = TrialQueue([sweep_of(tmp_path, 40, first_batch=first_batch)], {}), FoldCache(LINEAR)
    sizes = []
    while batch := list(iter(queue.next_trial, None)):
        sizes.append(len(batch))
        for trial in batch:
            trial.run(LINEAR, folds.values_of)
            queue.finish(trial)
    assert sizes == expected


def test_changed_data_reuses_no_trial(tmp_path):
    drain(sweep_of(tmp_path, 4))
    assert drain(sweep_of(tmp_path, 4, CROSSED), CROSSED) == 4


def test_the_simplest_model_stands_unless_clearly_beaten(tmp_path):
    linear, crossed = sweep_of(tmp_path, 12), sweep_of(tmp_path, 12, CROSSED)
    drain(linear), drain(crossed, CROSSED)
    assert [trial.recipe.family for trial in choose(linear)] == ["logistic"]
    assert choose(crossed)[0].recipe.family in ("svm", "knn", "decision_tree")


def test_a_few_informative_features_are_found_among_many(tmp_path):
    wide = training_of(LINEAR.labels, x=table_of(np.c_[NUMBERS, np.random.default_rng(2).normal(size=(200, 300))]))
    drain(sweep := sweep_of(tmp_path, 4, wide, "logistic: null"), wide)
    assert choose(sweep)[0].recipe.params["keep_features"] in (2, 8)


def test_a_failing_trial_is_recorded_and_the_sweep_goes_on(tmp_path):
    failing = "logistic: {l1_ratio: {choice: [0.5]}, solver: {choice: [lbfgs]}}\n"  # which cannot be fitted
    sweep = sweep_of(tmp_path, 3, space=failing + "svm: null")
    drain(sweep)
    assert sweep.finished[0][1].state == "failed" and choose(sweep)[0].recipe.family == "svm"
    drain(hopeless := sweep_of(tmp_path, 2, space=failing))
    with pytest.raises(InputError, match=r"every trial failed.*lbfgs"):
        choose(hopeless)


def test_a_spent_budget_stays_spent(tmp_path):
    first = sweep_of(tmp_path, 100_000)
    assert drain(first, budgets={"m": Budget(2, Place(tmp_path / "budget.json"))}) > 1
    again = sweep_of(tmp_path, 100_000)
    assert drain(again, budgets={"m": Budget(2, Place(tmp_path / "budget.json"))}) == 0 and history(again) == history(
        first
    )


@pytest.mark.parametrize(
    ("challenger", "expected"),
    [
        ([0.84, 0.80, 0.85, 0.79, 0.83], ["first"]),  # a small gain of two standard errors
        ([0.82, 0.81, 0.84, 0.81, 0.82], ["second", "first"]),  # one of nearly four
        ([0.82, 0.82, 0.83, 0.81, 0.82], ["second"]),  # one of six
        ([0.81, 0.80, 0.81, 0.80, 0.81], ["second", "first"]),  # under three, but measured precisely
        ([0.805, 0.80, 0.805, 0.80, 0.80], ["first"]),  # precise, and not worth a second model
        ([0.99, 0.80, 0.98, 0.78, 0.95], ["second"]),  # half the gap to 1
    ],
)
def test_a_small_gain_must_be_steady(challenger, expected):
    finished = [
        (
            SimpleNamespace(recipe=SimpleNamespace(family=name, target=classes())),
            SimpleNamespace(state="complete", scores=scores),
        )
        for name, scores in (("first", [0.8] * 5), ("second", challenger))
    ]
    assert [trial.recipe.family for trial in choose(SimpleNamespace(finished=finished))] == expected


def test_a_perfect_default_stands_however_its_score_rounds():
    trial = SimpleNamespace(recipe=SimpleNamespace(family="first", target=classes()))
    finished = [(trial, SimpleNamespace(state="complete", scores=[1 + 1e-15] * 3))]
    assert choose(SimpleNamespace(finished=finished)) == [trial]


def test_a_search_is_sized_by_the_largest_batch_that_it_may_try(tmp_path):
    data = training_of(np.arange(8) % 2, x=stored(np.ones((8, 1, 4, 4, 4)), tmp_path))
    (tmp_path / "space.yaml").write_text("batch_size: {choice: [8, 64, 16]}")
    space = load_space("cnn3d", {}, Place(tmp_path / "space.yaml"), "m", classes())
    split = Split("0", np.arange(8), np.arange(8) // 4, np.arange(0))
    sweep = Sweep("m", Recipe("cnn3d", {}, ("x",), classes()), space, split, Records(Place(tmp_path), data), 4, 4)
    (fit,) = TrialQueue([sweep], {}).largest_fits()
    assert sweep.trials()[0].fits[0].batch_values(data) == 8 * 4**3 and fit.batch_values(data) == 64 * 4**3


def test_a_search_starts_from_the_estimators_own_defaults_or_else_in_the_middle(tmp_path):
    ranges = "{min_samples_split: {integer: [2, 9]}, max_depth: {integer: [2, 20]}, max_samples: {uniform: [0.5, 1]}}"
    first = sweep_of(tmp_path, 1, space=f"{{random_forest: {ranges}, mlp: {{batch_size: {{choice: [32, auto]}}}}}}")
    forest, mlp = first.space.starting_points(classes())
    assert list(forest.values()) == ["random_forest", 2, 11, 0.75] and mlp["mlp.batch_size"] == 1
    of_mlp = sweep_of(tmp_path, 1, space="{mlp: {batch_size: {choice: [32, auto]}}}")
    assert TrialQueue([of_mlp], {}).largest_fits()[0].recipe.params["batch_size"] == "auto"


def test_a_budget_waits_for_earlier_models_and_counts_its_first_trial(tmp_path):
    earlier, timed = sweep_of(tmp_path / "earlier", 1), sweep_of(tmp_path / "timed", 100, name="timed")
    queue = TrialQueue([earlier, timed], {"timed": Budget(1e-6, Place(tmp_path / "budget.json"))})
    for name in ("m", "timed"):
        (trial,) = iter(queue.next_trial, None)
        assert trial.model == name
        trial.run(LINEAR, FoldCache(LINEAR).values_of)
        queue.finish(trial)
    assert queue.is_done


def test_a_budget_outlives_a_lost_worker_but_not_an_upgrade_of_any_family(tmp_path, monkeypatch):
    sweep = sweep_of(tmp_path, 100)
    queue = TrialQueue([sweep], {"m": (budget := Budget(60, Place(tmp_path / "budget.json")))})
    queue.finish(queue.next_trial())  # without a record
    assert budget.spent == 0
    before = sweep.settings_key()
    monkeypatch.setattr(family("knn"), "version", 99)
    assert sweep_of(tmp_path, 100).settings_key() != before


def test_a_failed_download_is_no_trials_record(tmp_path):
    def offline(fit):
        raise PassingError("the weights could not be loaded")

    trial = sweep_of(tmp_path, 1).next_trial()
    with pytest.raises(PassingError):
        trial.run(LINEAR, offline)
    assert not trial.is_done


def test_a_search_goes_on_once_late_records_show(tmp_path):
    from alzray.engine.tune import _QueueSearcher

    queue = TrialQueue([sweep_of(tmp_path, 8, space="{logistic: null}")], {})
    first_batch = list(iter(queue.next_trial, None))
    for trial in first_batch:
        queue.finish(trial)  # its record cannot be seen yet
    searcher = _QueueSearcher(queue, 4, Place(tmp_path), lambda: None)
    assert searcher.suggest("a") is None
    for trial in first_batch:
        trial.run(LINEAR, FoldCache(LINEAR).values_of)
    assert (searcher.suggest("a") or searcher.suggest("a"))["number"] == 4


def test_a_renamed_model_finds_its_trials(tmp_path):
    first = sweep_of(tmp_path, 6)
    assert drain(first) == 6
    renamed = sweep_of(tmp_path, 6, name="other")
    assert drain(renamed) == 0 and history(renamed) == history(first)
    assert not {trial.key for trial in first.trials()} & {trial.key for trial in renamed.trials()}


def test_params_that_lightgbm_refuses_fail_only_their_trial(tmp_path):
    sweep = sweep_of(tmp_path, 2, space="{lightgbm: {boosting_type: {choice: [gbdt, goss]}}}")
    drain(sweep)
    (_, usual), (_, refused) = sweep.finished
    assert usual.state == "complete" and refused.state == "failed" and "bagging in GOSS" in refused.error
