"""One trial: a recipe scored over an outer fold's inner folds, and dropped early if it trails."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
from threadpoolctl import threadpool_limits

from alzray.basics.errors import AlzrayError
from alzray.basics.files import atomic, is_stored
from alzray.cohort.visits import Visits
from alzray.evaluation.metrics import auc
from alzray.models.catalogue import new_model
from alzray.models.contract import Recipe, Training
from alzray.search.fits import Fit

_CACHE_BYTES = 400_000_000


@dataclass(frozen=True)
class TrialResult:
    state: Literal["complete", "pruned", "failed"]
    scores: list[float]  # AUC of each inner fold that was reached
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
    bars: list[float]  # the mean AUC so far that it needs, to go on after each fold
    file: Path

    @property
    def recipe(self) -> Recipe:
        return self.fits[0].recipe

    @property
    def is_done(self) -> bool:
        return is_stored(self.file)

    def result(self) -> TrialResult:
        with np.load(self.file) as stored:
            return TrialResult(**json.loads(str(stored["result"])))

    def probabilities(self) -> np.ndarray:
        """Out-of-fold probabilities, fold after fold."""
        with np.load(self.file) as stored:
            return np.asarray(stored["probabilities"])

    def run(self, data: Training, predict_fold: Callable[[Fit], np.ndarray | None]) -> TrialResult:
        started = time.perf_counter()
        state: Literal["complete", "pruned", "failed"] = "complete"
        scores, parts, error = [], [np.zeros((0, self.recipe.n_classes))], ""
        try:
            for fit, bar in zip(self.fits, [*self.bars, -np.inf], strict=True):
                if (probabilities := predict_fold(fit)) is not None:
                    parts.append(probabilities)
                    scores.append(auc(data.labels[fit.predict], probabilities, data.subjects[fit.predict]))
                if probabilities is None or np.mean(scores) < bar:
                    state = "pruned"
                    break
        # Anything else, such as a full GPU or a lost worker, is the machine's fault: a record would outlive its cause.
        except (AlzrayError, ValueError, TypeError, ArithmeticError) as failure:
            state, error = "failed", f"{type(failure).__name__}: {failure}"
        curve = self.fits[0].facts()["curve"] if self.fits[0].monitored and self.fits[0].is_done else []
        result = TrialResult(state, scores, time.perf_counter() - started, error, [p["monitored_loss"] for p in curve])
        with atomic(self.file) as draft:
            np.savez(draft, result=json.dumps(asdict(result)), probabilities=np.concatenate(parts))
        return result


class FoldCache:
    """Fits classifiers in memory, and keeps each inner fold's encoded matrices for the trials that follow."""

    def __init__(self, data: Training) -> None:
        self._data = data
        self._folds: dict[tuple[object, ...], tuple[Training, Visits]] = {}
        threadpool_limits(1)

    def predict_fold(self, fit: Fit) -> np.ndarray:
        reads = fit.recipe.reads
        key = (reads, fit.train.tobytes(), fit.predict.tobytes())
        fold = self._folds.pop(key, None) or (
            self._data.take(fit.train, reads),
            self._data.visits.take(fit.predict, reads),
        )
        while self._folds and sum(_size(*kept) for kept in self._folds.values()) > _CACHE_BYTES:
            del self._folds[next(iter(self._folds))]
        self._folds[key] = fold
        model = new_model(fit.recipe)
        model.fit(fold[0])
        probabilities = model.predict(fold[1])
        if not np.isfinite(probabilities).all():
            raise ValueError("the model gave probabilities that are not numbers")
        return probabilities


def _size(training: Training, validation: Visits) -> int:
    kept = [*training.visits.memo.values(), *validation.memo.values()]
    # Three times the matrices covers the tables that they were made from.
    return 3 * sum({id(part): part.nbytes for parts in kept for part in parts if isinstance(part, np.ndarray)}.values())
