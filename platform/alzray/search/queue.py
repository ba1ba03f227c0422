"""The trials of many sweeps as one queue, so that one set of workers serves them all."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path

from alzray.basics.files import read_json, write_json
from alzray.search.sweep import BATCH, Sweep
from alzray.search.trials import Trial
from alzray.store.addresses import refreshed


@dataclass
class Budget:
    """A model's search time, over all its folds. The time spent is stored, so a resumed run does not start anew."""

    seconds: float
    file: Path

    def __post_init__(self) -> None:
        self.spent = float(read_json(self.file)["spent_s"]) if refreshed(self.file).is_file() else 0.0
        self._last: float | None = None

    def tick(self) -> None:
        now = time.monotonic()
        self.spent, self._last = self.spent + (now - (self._last or now)), now
        write_json(self.file, {"spent_s": self.spent})


class TrialQueue:
    def __init__(self, sweeps: list[Sweep], budgets: dict[str, Budget]) -> None:
        self._sweeps, self._budgets = sweeps, budgets
        self._by_model = {sweep.model: [s for s in sweeps if s.model == sweep.model] for sweep in sweeps}
        for model in self._by_model:
            self._enforce_budget(model)

    @property
    def is_done(self) -> bool:
        return all(sweep.is_done for sweep in self._sweeps)

    @property
    def families(self) -> list[str]:
        """The built-in families that its trials may have."""
        return sorted({name for sweep in self._sweeps for name in sweep.space.ranges if ":" not in name})

    @property
    def share_done(self) -> float:
        shares = []
        for model, sweeps in self._by_model.items():
            budget = self._budgets.get(model)
            by_count = sum(len(sweep.finished) for sweep in sweeps) / sum(sweep.limit for sweep in sweeps)
            shares.append(min(1.0, max(by_count, budget.spent / budget.seconds if budget else 0)))
        return sum(shares) / len(shares)

    def next_trial(self) -> Trial | None:
        """One model at a time, so that its budget is its own; within it, the fold that is furthest behind."""
        for model, sweeps in self._by_model.items():
            for sweep in sorted(sweeps, key=lambda sweep: sweep.started // BATCH):
                if trial := sweep.next_trial():
                    return trial
            if model in self._budgets and not all(sweep.is_done for sweep in sweeps):
                break
        return None

    def finish(self, trial: Trial) -> None:
        if trial.model in self._budgets:
            self._budgets[trial.model].tick()
            self._enforce_budget(trial.model)
        next(sweep for sweep in self._by_model[trial.model] if sweep.split.name == trial.split).advance()

    def _enforce_budget(self, model: str) -> None:
        budget = self._budgets.get(model)
        if budget and budget.spent >= budget.seconds:
            for sweep in self._by_model[model]:
                sweep.stop_starting()
