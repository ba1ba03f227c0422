"""The trials of many sweeps as one queue, so that one set of workers serves them all."""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass, replace

from alzray.models.catalogue import built_in_families
from alzray.models.fits import Fit
from alzray.search.sweep import Sweep
from alzray.search.trials import Trial
from alzray.store.place import Place

_SIZES = ("batch_size", "side")


@dataclass
class Budget:
    """A model's search time, over all its folds. The time spent is stored, so a resumed run does not start anew."""

    seconds: float
    file: Place

    def __post_init__(self) -> None:
        self.spent = float(self.file.read_json(default={"spent_s": 0})["spent_s"])
        self._last: float | None = None

    def tick(self, trial: Trial) -> None:
        """Call it as each trial ends. The first counts with its own time, so the workers' start is not charged."""
        now = time.monotonic()
        if self._last is not None:
            self.spent += now - self._last
        elif trial.is_done:  # one whose worker was lost has no record
            self.spent += trial.result().seconds
        self._last = now
        self.file.write_json({"spent_s": self.spent})


class TrialQueue:
    def __init__(self, sweeps: list[Sweep], budgets: dict[str, Budget]) -> None:
        self._sweeps = sweeps
        self._budgets = budgets
        self._by_model: dict[str, list[Sweep]] = {}
        for sweep in sweeps:
            self._by_model.setdefault(sweep.model, []).append(sweep)
        for model in self._by_model:
            self._enforce_budget(model)

    @property
    def is_done(self) -> bool:
        return all(sweep.is_done for sweep in self._sweeps)

    @property
    def has_budgets(self) -> bool:
        return any(model in self._budgets for model in self._by_model)

    def largest_fits(self) -> list[Fit]:
        """For judging sizes: one of each model, with the largest batch that its search may try."""
        fits = []
        for sweep, *_ in self._by_model.values():
            fit = sweep.trials()[0].fits[0]
            ranges = sweep.space.ranges[fit.recipe.family] if fit.is_network else {}
            largest = {key: max(filter(None, ranges[key].ends), default=None) for key in _SIZES if key in ranges}
            fits.append(replace(fit, recipe=replace(fit.recipe, params={**fit.recipe.params, **largest})))
        return fits

    @property
    def families(self) -> list[str]:
        """The built-in families that its trials may have."""
        return sorted({name for sweep in self._sweeps for name in sweep.space.ranges if name in built_in_families()})

    @property
    def share_done(self) -> float:
        shares = []
        for model, sweeps in self._by_model.items():
            budget = self._budgets.get(model)
            by_count = sum(sweep.started for sweep in sweeps) / sum(sweep.limit for sweep in sweeps)
            by_time = budget.spent / budget.seconds if budget else 0
            shares.append(min(1.0, max(by_count, by_time)))
        return sum(shares) / len(shares)

    def next_trial(self) -> Trial | None:
        """One model at a time, so that its budget is its own; within it, the fold that is furthest behind."""
        unfinished = [model for model, sweeps in self._by_model.items() if not all(sweep.is_done for sweep in sweeps)]
        for model in self._allowed_together(unfinished):
            for sweep in sorted(self._by_model[model], key=lambda sweep: sweep.started):
                trial = sweep.next_trial()
                if trial:
                    return trial
        return None

    def finish(self, trial: Trial) -> None:
        if trial.model in self._budgets:
            self._budgets[trial.model].tick(trial)
            self._enforce_budget(trial.model)
        for sweep in self._by_model[trial.model]:
            if sweep.split.name == trial.split:
                sweep.advance()

    def look_again(self) -> None:
        """For records that a shared file system showed only some time after their trials had ended."""
        for sweep in self._sweeps:
            sweep.advance()

    def _allowed_together(self, models: list[str]) -> list[str]:
        """The first of `models`, as many as may run side by side. One with a budget runs alone."""
        without_budgets = list(itertools.takewhile(lambda model: model not in self._budgets, models))
        return without_budgets or models[:1]

    def _enforce_budget(self, model: str) -> None:
        budget = self._budgets.get(model)
        if budget and budget.spent >= budget.seconds:
            for sweep in self._by_model[model]:
                sweep.stop_starting()
