"""A penalised Cox model."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from alzray.basics.errors import InputError
from alzray.models.cox_regression import CoxRegression
from alzray.models.hazards import Hazards, baseline_hazard
from alzray.targets.time_to_event.follow_up import RiskSets

_FILE = "cox.safetensors"


class Cox(Hazards):
    version = 1
    defaults = {"alpha": 1.0}
    narrowing = "rotate"

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return CoxRegression()

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        resolved = super().resolve(params, where)
        if not isinstance(resolved["alpha"], int | float) or resolved["alpha"] < 0:
            raise InputError(f"{where}.alpha: should be a number from 0, but is {resolved['alpha']!r}.")
        return resolved

    def fit_event(self, matrix: np.ndarray, sets: RiskSets, is_event: np.ndarray, weights: np.ndarray) -> np.ndarray:
        self.fit_estimator(matrix, np.c_[sets.times[sets.place], is_event], weights)
        return baseline_hazard(sets, is_event, weights, self.relative_hazards(matrix))

    def relative_hazards(self, matrix: np.ndarray) -> np.ndarray:
        return self.predict_numbers(matrix)

    def save_estimator(self, folder: Path) -> None:
        save_file({"coefficients": self.estimator.coef_}, folder / _FILE)

    def load_estimator(self, folder: Path) -> None:
        self.estimator = CoxRegression()
        self.estimator.coef_ = load_file(folder / _FILE)["coefficients"]


FAMILY = Cox
