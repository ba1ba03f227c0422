"""XGBoost's gradient-boosted trees."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from xgboost import XGBClassifier

from alzray.models.classic import Classic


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


FAMILY = Xgboost
