"""XGBoost's gradient-boosted trees."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from xgboost import XGBClassifier

from alzray.models.classic import Classic


class Xgboost(Classic):
    defaults = {"n_estimators": 150, "learning_rate": 0.06, "max_depth": 4, "subsample": 0.8, "colsample_bytree": 0.7}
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
