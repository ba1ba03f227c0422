"""Trials on Ray Tune. One experiment serves every sweep in a queue, so its actors start once."""

from __future__ import annotations

import io
import logging
import math
import os
import sys
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import ray
from ray import tune
from ray.tune.logger import JsonLoggerCallback
from ray.tune.search import Searcher

from alzray.basics.errors import AlzrayError
from alzray.basics.progress import is_verbose, progress
from alzray.engine.failures import unwrapped
from alzray.engine.gpus import ready_for_networks
from alzray.engine.logs import quieten
from alzray.engine.resources import Capacity, Team
from alzray.models.contract import Training
from alzray.models.fits import Fit, FoldCache
from alzray.search.queue import TrialQueue
from alzray.search.trials import Trial
from alzray.store.place import Place

_RETRIES = 2  # for a trial whose worker died; one that raises is recorded as failed instead


def run_trials(queue: TrialQueue, data: Training, capacity: Capacity, team: Team | None, storage: Place) -> None:
    """`team` is what each trial of a network needs; classifiers take one CPU."""
    each = team or Team(1, 1, 0)
    at_once = capacity.teams_at_once(each)
    # A trial with several Train workers only waits for them, and must leave them the CPUs.
    needs = {"memory": 2.0**20} if each.workers > 1 else each.per_worker
    quieten("ray.tune", logging.CRITICAL)  # a failure that it cannot retry is raised below
    with (
        progress("Searching (percent)", 100) as report,
        unwrapped(),
        redirect_stdout(sys.stderr if is_verbose() else io.StringIO()),  # Tune's banner, and what workers print
        mock.patch.dict(os.environ, TUNE_MAX_PENDING_TRIALS_PG=str(at_once)),
    ):
        searcher = _QueueSearcher(queue, at_once, storage, lambda: report(100 * queue.share_done))
        trainable = tune.with_parameters(_Worker, data=data, team=team, storage=storage)
        results = tune.Tuner(
            tune.with_resources(trainable, tune.PlacementGroupFactory([needs])),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=f"tune-{uuid.uuid4().hex[:8]}",
                storage_path=str(storage.path),
                verbose=0,
                callbacks=[JsonLoggerCallback()],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
        if searcher.has_given_up:
            raise results.errors[-1]
    if not queue.is_done:
        raise AlzrayError("the search was interrupted. Run the same command to resume it.")


def _pending(storage: Place, key: str) -> Place:
    """A trial's config is copied into every log of Tune's, so the trial itself, with its folds, travels here."""
    return storage / f"{key}.pending"


class _QueueSearcher(Searcher):
    def __init__(self, queue: TrialQueue, at_once: int, storage: Place, on_progress: Callable[[], None]) -> None:
        super().__init__(metric="score", mode="max")
        self._queue = queue
        self._at_once = at_once
        self._storage = storage
        self._on_progress = on_progress
        self._running: dict[str, Trial] = {}
        # Tune's own retries miss a worker that dies between two trials.
        self._to_retry: list[Trial] = []
        self._failures: Counter[str] = Counter()
        self.has_given_up = False

    def suggest(self, trial_id: str) -> Any:
        if self._queue.is_done or self.has_given_up:
            return Searcher.FINISHED
        if len(self._running) >= self._at_once:
            return None
        trial = self._to_retry.pop() if self._to_retry else self._queue.next_trial()
        if trial is None:
            if not self._running:
                self._queue.look_again()
            return None
        self._running[trial_id] = trial
        with _pending(self._storage, trial.key).writing() as draft:
            draft.write_bytes(ray.cloudpickle.dumps(trial))
        recipe = trial.recipe
        return {
            "model": trial.model,
            "fold": trial.split,
            "number": trial.number,
            "family": recipe.family,
            "params": recipe.params,
            "key": trial.key,
        }

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        trial = self._running.pop(trial_id)
        _pending(self._storage, trial.key).remove()
        if error and not trial.is_done:
            self._failures[trial.key] += 1
            self.has_given_up |= self._failures[trial.key] > _RETRIES
            self._to_retry.append(trial)
        self._queue.finish(trial)
        self._on_progress()

    def save(self, checkpoint_path: str) -> None:
        """The trials' records are the state."""
        Path(checkpoint_path).touch()

    def __getstate__(self) -> dict[str, Any]:
        live = ("_queue", "_on_progress", "_running", "_to_retry")
        return {key: value for key, value in vars(self).items() if key not in live}


class _Worker(tune.Trainable):
    def setup(self, config: dict[str, Any], data: Training, team: Team | None, storage: Place) -> None:
        self._data = data
        self._team = team
        self._shared = storage
        self._folds = FoldCache(data)
        if team:
            ready_for_networks(team)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        trial: Trial = ray.cloudpickle.loads(_pending(self._shared, self.config["key"]).fetch().read_bytes())
        result = trial.run(self._data, self._network_values if self._team else self._folds.values_of)
        score = math.nan if result.score is None else result.score
        # Tune's searcher wants one name for every target, and users know the score by its own.
        scores = {"score": score, trial.recipe.target.score.key: score}
        return scores | {"state": result.state, "inner_folds": len(result.scores), "done": True}

    def _network_values(self, fit: Fit) -> np.ndarray | None:
        assert self._team
        if not fit.is_done and self._team.workers > 1:
            from alzray.engine.train import run_fits

            run_fits([fit], self._data, self._team, self._shared)
        elif not fit.is_done:
            fit.run(self._data)
        return fit.values()
