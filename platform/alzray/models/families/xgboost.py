"""XGBoost's gradient-boosted trees."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from xgboost import XGBClassifier, XGBRegressor

from alzray.models.classic import Classic
from alzray.models.hazards import Hazards
from alzray.models.regressor import Regressor


class Xgboost(Classic):
    version = 1
    defaults = {
        "n_estimators": 300,
        "learning_rate": 0.06,
        "max_depth": 5,
        "subsample": 0.7,
        "colsample_bytree": 1.0,
        "reg_alpha": 2.0,
    }
    narrowing = "select"
    libraries = ("xgboost",)

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return XGBClassifier(random_state=seed, n_jobs=1, max_bin=64)

    def save_estimator(self, folder: Path) -> None:
        self.estimator.save_model(folder / "booster.json")

    def load_estimator(self, folder: Path) -> None:
        self.estimator = self.new_estimator(self.recipe.seed)
        self.estimator.load_model(folder / "booster.json")


class XgboostForNumbers(Regressor, Xgboost):
    version = 1
    defaults = Xgboost.defaults | {"n_estimators": 150, "max_depth": 3}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return XGBRegressor(random_state=seed, n_jobs=1, max_bin=64)


class XgboostForEvents(Hazards, Xgboost):
    version = 1
    defaults = Xgboost.defaults | {"n_estimators": 150, "max_depth": 2}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return XGBRegressor(objective="count:poisson", random_state=seed, n_jobs=1, max_bin=64)


FAMILY = Xgboost
VARIANTS = [XgboostForNumbers, XgboostForEvents]
