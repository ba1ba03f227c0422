"""What the classic families share when they predict the time to an event.

The family's estimator gives each visit's hazard of the event, relative to a baseline. A Cox model gives that of any
competing event. Together they make the cumulative incidence.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from alzray.models.classic import Classic
from alzray.models.cox_regression import CoxRegression, relative_hazards
from alzray.targets.time_to_event.follow_up import COMPETING, EVENT, RiskSets, step_ends
from alzray.targets.time_to_event.target import TimeToEvent

_STEPS_PER_HORIZON = 12  # baselines are kept in even steps, since the times of events are participants' own
_LEAST_RELATIVE_HAZARD = 0.01  # for a leaf without events
_FILE = "hazards.safetensors"


class Hazards(Classic):
    """Unless a family overrides `fit_event`, its estimator must have a Poisson loss and take weights."""

    version = 1
    targets = ("time_to_event",)

    hazards: dict[str, np.ndarray]

    def fit_matrix(self, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        assert isinstance(self.recipe.target, TimeToEvent)
        times, status = labels.T
        sets = RiskSets.of(times)
        ends = step_ends(self.recipe.target.horizons, _STEPS_PER_HORIZON)

        def in_steps(baseline: np.ndarray) -> np.ndarray:
            return np.diff(sets.read_at(baseline, ends), prepend=0)

        self.hazards = {"event": in_steps(self.fit_event(matrix, sets, status == EVENT, weights))}
        if (status == COMPETING).any():
            competing = CoxRegression().fit(matrix, np.c_[times, status == COMPETING], weights)
            baseline = baseline_hazard(sets, status == COMPETING, weights, competing.predict(matrix))
            self.hazards |= {"competing": in_steps(baseline), "competing_coefficients": competing.coef_}

    def fit_event(self, matrix: np.ndarray, sets: RiskSets, is_event: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Fits the estimator, and returns the cumulative hazard at `sets.times` to which its predictions are relative.

        Given that baseline, proportional hazards are a Poisson regression of the events on those expected
        (LeBlanc and Crowley, 1992).
        """
        baseline = baseline_hazard(sets, is_event, weights)
        expected = baseline[sets.place]
        was_at_risk = expected > 0
        self.fit_estimator(
            matrix[was_at_risk], is_event[was_at_risk] / expected[was_at_risk], (weights * expected)[was_at_risk]
        )
        return baseline

    def fit_estimator(self, matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        super().fit_matrix(matrix, targets, weights)

    def relative_hazards(self, matrix: np.ndarray) -> np.ndarray:
        return np.maximum(self.predict_numbers(matrix), _LEAST_RELATIVE_HAZARD)

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        event = np.outer(self.relative_hazards(matrix), self.hazards["event"])
        either = event
        if "competing" in self.hazards:
            relative = relative_hazards(matrix, self.hazards["competing_coefficients"])
            either = event + np.outer(relative, self.hazards["competing"])
        still_free = np.exp(either - either.cumsum(axis=1))
        rises = still_free * -np.expm1(-either) * event / np.maximum(either, 1e-300)
        return rises.cumsum(axis=1)[:, _STEPS_PER_HORIZON - 1 :: _STEPS_PER_HORIZON]

    def save(self, folder: Path) -> None:
        super().save(folder)
        save_file(self.hazards, folder / _FILE)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.hazards = load_file(folder / _FILE)


def baseline_hazard(
    sets: RiskSets, is_event: np.ndarray, weights: np.ndarray, relative: np.ndarray | float = 1.0
) -> np.ndarray:
    """Breslow's cumulative hazard at `sets.times`. Without `relative` hazards, it is that of Nelson and Aalen."""
    return np.cumsum(sets.ending(weights * is_event) / sets.at_risk(weights * relative))
