"""One Optuna study, for one model in one outer fold.

Trials are asked for in batches, and a batch waits for the one before it. Each is as large as all before it together,
so a long search fills a large cluster. Their sizes do not depend on the cluster, so the seed fixes every trial at any
concurrency, and a sweep resumes, or grows, by asking again and finding the records.
"""

from __future__ import annotations

import enum
import sys
from dataclasses import replace
from typing import Any

import numpy as np
import optuna

from alzray.basics.digests import digest
from alzray.cohort.splits import Split
from alzray.models.catalogue import family, provenance
from alzray.models.contract import Recipe
from alzray.search.records import Records
from alzray.search.spaces import Space
from alzray.search.trials import Trial, TrialResult

FIRST_BATCH = 4
_LARGEST_BATCH = 64
_RANDOM_TRIALS = 8  # or starting points, before TPE has a say
_FIRST_FOLD_GRACE = 0.06  # of the way from chance to a perfect score; one small fold says little
_NO_BAR = -sys.float_info.max
_HALVING_RATE = 3  # a network goes on past a rung only among the best third


class Origin(enum.Enum):
    """Where a trial's parameters came from."""

    STARTING_POINT = enum.auto()
    RANDOM = enum.auto()
    TPE = enum.auto()


class Sweep:
    def __init__(
        self,
        model: str,
        recipe: Recipe,
        space: Space,
        split: Split,
        records: Records,
        limit: int,
        first_batch: int = FIRST_BATCH,
    ) -> None:
        self._first_batch = first_batch
        self._seen_done: set[str] = set()  # asking again would cost a request on S3
        self.model = model
        self.space = space
        self.split = split
        self.limit = limit
        self.finished: list[tuple[Trial, TrialResult]] = []
        self._recipe = recipe
        self._records = records
        self._batch: list[tuple[optuna.Trial, Trial]] = []
        self._unstarted: list[Trial] = []
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = int(digest(recipe.seed, split.name)[:7], 16)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS, multivariate=False)
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self.origins: dict[int, Origin] = {}  # by a trial's number
        for number, start in enumerate(space.starting_points(recipe.target)):
            self._study.enqueue_trial(start)
            self.origins[number] = Origin.STARTING_POINT
        self.advance()

    @property
    def is_done(self) -> bool:
        return not self._batch

    def settings_key(self) -> str:
        """Changes with the space and with the code of its families. A trial's key stands for the data and the folds."""
        makers = []
        for name, fixed in self.space.fixed.items():
            maker = family(name, self._recipe.target)
            recipe = replace(self._recipe, family=name, params=maker.resolve(fixed))
            makers.append([vars(provenance(recipe)), maker.outside_fingerprint(recipe.params)])
        return digest(self.space.described(), makers, self._first_batch)

    def trials(self) -> list[Trial]:
        finished = list(self.finished)  # the monitor asks from another thread
        return [trial for trial, _ in finished] + [trial for _, trial in self._batch]

    @property
    def started(self) -> int:
        return len(self.finished) + len(self._batch) - len(self._unstarted)

    def next_trial(self) -> Trial | None:
        """None while the batch's last trials are running."""
        return self._unstarted.pop(0) if self._unstarted else None

    def stop_starting(self) -> None:
        """Ends the sweep after the trials that have started, and after one at least."""
        dropped = {trial.number for trial in self._unstarted if trial.number > 0}
        self._batch = [(asked, trial) for asked, trial in self._batch if trial.number not in dropped or trial.is_done]
        self._unstarted = [trial for trial in self._unstarted if trial.number not in dropped]
        self.limit = len(self.finished) + len(self._batch)
        self.advance()

    def advance(self) -> None:
        """Moves on past every batch whose trials all have records."""
        while all(self._has_record(trial) for _, trial in self._batch):
            for asked, trial in self._batch:
                self._tell(asked, trial)
            self._batch = [self._ask() for _ in range(self._next_batch_size())]
            self._unstarted = [trial for _, trial in self._batch if not self._has_record(trial)]
            if not self._batch:
                return

    def _next_batch_size(self) -> int:
        finished = len(self.finished)
        if not finished and len(self.space.ranges) > 1:  # the simplest family is quick, and sets the others' bar
            return 1
        return min(max(self._first_batch, min(finished, _LARGEST_BATCH)), self.limit - finished)

    def _has_record(self, trial: Trial) -> bool:
        if trial.record not in self._seen_done and trial.is_done:
            self._seen_done.add(trial.record)
        return trial.record in self._seen_done

    def _ask(self) -> tuple[optuna.Trial, Trial]:
        asked = self._study.ask()
        self.origins.setdefault(asked.number, Origin.RANDOM if len(self.finished) < _RANDOM_TRIALS else Origin.TPE)
        name, params = self.space.suggest(asked)
        recipe = replace(self._recipe, family=name, params=family(name, self._recipe.target).resolve(params))
        title = f"{self.model} fold {self.split.name} trial {asked.number}"
        folds = self.split.inner_folds()
        fits = [self._records.fit(f"{title} inner {at}", recipe, *fold) for at, fold in enumerate(folds)]
        if family(name).is_network:
            fits[0] = fits[0].monitored(self._cutoffs(recipe.params))
        bars = self._bars(len(folds))
        data = self._records.data
        validation_labels = [data.labels[self.split.train].tolist(), data.subjects[self.split.train].tolist()]
        record = digest([fit.key for fit in fits], bars, validation_labels, self.split.name, asked.number)
        return asked, Trial(self.model, self.split.name, asked.number, fits, bars, record)

    def _tell(self, asked: optuna.Trial, trial: Trial) -> None:
        result = trial.result()
        self.finished.append((trial, result))
        if result.state == "complete":
            self._study.tell(asked, result.score)
        else:
            asked.report(result.score or 0.0, len(result.scores))
            self._study.tell(asked, state=optuna.trial.TrialState.PRUNED)  # also for failures, so that TPE avoids them

    def _bars(self, folds: int) -> list[float]:
        """The median of the finished trials' running means over the same folds, with grace in the first.

        Among several families, a trial must also keep up with the first one, since only a steady gain replaces that.
        """
        complete = np.array([result.scores for _, result in self.finished if result.state == "complete"])
        bars = np.full(folds - 1, _NO_BAR)
        if not len(complete):
            return list(bars.tolist())
        running_means = (complete.cumsum(axis=1) / np.arange(1, folds + 1))[:, :-1]
        if len(complete) > 1:
            score = self._recipe.target.score
            bars = np.median(running_means, axis=0)
            bars[0] -= _FIRST_FOLD_GRACE * (score.perfect - score.chance)
        if len(self.space.ranges) > 1:
            bars = np.maximum(bars, running_means[0])
        return list(bars.tolist())

    def _cutoffs(self, params: dict[str, Any]) -> dict[int, float]:
        """Successive halving over epochs (ASHA's stopping rule), against the trials of earlier batches."""
        cutoffs = {}
        rungs = {params["epochs"] // _HALVING_RATE**level for level in (1, 2)}
        for rung in rungs - {0}:
            losses = [result.losses[rung - 1] for _, result in self.finished if len(result.losses) >= rung]
            if len(losses) >= _HALVING_RATE:
                cutoffs[rung] = float(np.quantile(losses, 1 / _HALVING_RATE))
        return cutoffs
