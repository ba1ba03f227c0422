"""LightGBM's gradient-boosted trees."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
from lightgbm import Booster, LGBMClassifier, LGBMRegressor
from lightgbm.basic import LightGBMError

from alzray.basics.files import write_text
from alzray.models.classic import Classic
from alzray.models.hazards import Hazards
from alzray.models.regressor import Regressor

_RANGES = re.compile(r"^feature_infos=.*$", re.MULTILINE)
_FIXED: dict[str, Any] = {"n_jobs": 1, "verbose": -1, "max_bin": 63, "deterministic": True, "force_col_wise": True}


class Lightgbm(Classic):
    version = 1
    defaults = {
        "n_estimators": 300,
        "learning_rate": 0.05,
        "num_leaves": 8,
        "min_child_samples": 10,
        "colsample_bytree": 1.0,
        "subsample": 0.6,
        "subsample_freq": 1,
    }
    narrowing = "select"
    libraries = ("lightgbm",)

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return LGBMClassifier(random_state=seed, **_FIXED)

    def fit_matrix(self, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        try:
            super().fit_matrix(matrix, labels, weights)
        except LightGBMError as error:  # its one type for params that conflict and for a full memory
            if "bad_alloc" in str(error):
                raise MemoryError("LightGBM found too little memory") from None
            raise ValueError(str(error).strip()) from None
        self.estimator = self.estimator.booster_

    def predict_numbers(self, matrix: np.ndarray) -> np.ndarray:
        return np.asarray(self.estimator.predict(matrix, num_threads=1))

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        predicted = self.predict_numbers(matrix)
        return predicted if predicted.ndim == 2 else np.c_[1 - predicted, predicted]

    def save_estimator(self, folder: Path) -> None:
        # Each column's range is two people's own values, and a prediction needs only the number of columns.
        no_ranges = "feature_infos=" + " ".join(["none"] * self.estimator.num_feature())
        write_text(folder / "booster.txt", _RANGES.sub(no_ranges, self.estimator.model_to_string()))

    def load_estimator(self, folder: Path) -> None:
        self.estimator = Booster(model_file=folder / "booster.txt")


class LightgbmForNumbers(Regressor, Lightgbm):
    version = 1
    defaults = Lightgbm.defaults | {"n_estimators": 150}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return LGBMRegressor(random_state=seed, **_FIXED)


class LightgbmForEvents(Hazards, Lightgbm):
    version = 1
    defaults = Lightgbm.defaults | {"n_estimators": 150, "num_leaves": 4}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return LGBMRegressor(objective="poisson", random_state=seed, **_FIXED)


FAMILY = Lightgbm
VARIANTS = [LightgbmForNumbers, LightgbmForEvents]
