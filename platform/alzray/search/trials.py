"""One trial: a recipe scored over an outer fold's inner folds, and dropped early if it trails."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Literal

import numpy as np

from alzray.basics.digests import digest
from alzray.basics.errors import AlzrayError, PassingError
from alzray.models.contract import Recipe, Training
from alzray.models.fits import Fit
from alzray.store.place import Place

State = Literal["complete", "pruned", "failed"]
# Anything else, such as a full GPU or a lost worker, is the machine's fault, and a record would outlive its cause.
FAULTS_OF_THE_RECIPE = (AlzrayError, ValueError, TypeError, ArithmeticError)


@dataclass(frozen=True)
class TrialResult:
    state: State
    scores: list[float]  # of each inner fold that was reached
    seconds: float
    error: str = ""
    losses: list[float] = field(default_factory=list)  # a network's monitored loss per epoch, in its first fold

    @property
    def score(self) -> float | None:
        return float(np.mean(self.scores)) if self.scores else None


@dataclass(frozen=True)
class Trial:
    model: str
    split: str
    number: int
    fits: list[Fit]  # one per inner fold
    bars: list[float]  # after each fold but the last, the mean score so far that it needs to go on
    record: str  # it changes with all that decides the result, and not with the model's name

    @property
    def key(self) -> str:
        """Unlike that of any other trial in the study."""
        return digest(self.record, self.model)

    @property
    def recipe(self) -> Recipe:
        return self.fits[0].recipe

    @property
    def is_done(self) -> bool:
        return self._file.exists()

    def result(self) -> TrialResult:
        with np.load(self._file.fetch()) as stored:
            return TrialResult(**json.loads(str(stored["result"])))

    def values(self) -> np.ndarray:
        """The out-of-fold values, fold after fold."""
        with np.load(self._file.fetch()) as stored:
            return np.asarray(stored["values"])

    def run(self, data: Training, values_of: Callable[[Fit], np.ndarray | None]) -> TrialResult:
        """`values_of` carries out one fit. It returns None if that fit was stopped."""
        started = time.perf_counter()
        target = self.recipe.target
        state: State = "complete"
        error = ""
        scores: list[float] = []
        by_fold = [np.zeros((0, target.outputs))]
        try:
            for fit, bar in zip(self.fits, [*self.bars, -np.inf], strict=True):
                values = values_of(fit)
                if values is not None:
                    by_fold.append(values)
                    scores.append(target.score_of(data.labels[fit.predict], values, data.subjects[fit.predict]))
                if values is None or np.mean(scores) < bar:
                    state = "pruned"
                    break
        except PassingError:
            raise
        except FAULTS_OF_THE_RECIPE as failure:
            state = "failed"
            error = f"{type(failure).__name__}: {failure}"
        result = TrialResult(state, scores, time.perf_counter() - started, error, self._monitored_losses())
        with self._file.writing() as draft:
            np.savez(draft, result=json.dumps(asdict(result)), values=np.concatenate(by_fold))
        return result

    @property
    def _file(self) -> Place:
        return self.fits[0].work / f"trials/{self.record}.npz"

    def _monitored_losses(self) -> list[float]:
        first = self.fits[0]
        if not (first.is_monitored and first.is_done):
            return []
        return [point["monitored_loss"] for point in first.facts()["curve"]]
