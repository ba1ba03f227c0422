"""What the classic families share when they predict a number."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from alzray.basics.files import read_json, write_json
from alzray.models.classic import Classic

_SCALE_FILE = "label-scale.json"


class Regressor(Classic):
    """The estimator learns the standardised label, so that its parameters mean the same in any unit."""

    version = 1
    targets = ("number",)

    mean: float
    spread: float

    def fit_matrix(self, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        self.mean, self.spread = self.recipe.target.prior(labels, weights)
        super().fit_matrix(matrix, (labels - self.mean) / self.spread, weights)

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        return self.mean + self.spread * self.predict_numbers(matrix).astype(np.float64).reshape(-1, 1)

    def estimator_weights(self) -> np.ndarray | None:
        weights = super().estimator_weights()
        return None if weights is None else weights * self.spread

    def save_estimator(self, folder: Path) -> None:
        write_json(folder / _SCALE_FILE, {"mean": self.mean, "spread": self.spread})
        super().save_estimator(folder)

    def load_estimator(self, folder: Path) -> None:
        scale = read_json(folder / _SCALE_FILE)
        self.mean, self.spread = scale["mean"], scale["spread"]
        super().load_estimator(folder)
