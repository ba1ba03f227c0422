"""Logistic regression."""

from __future__ import annotations

from typing import Any

from sklearn.linear_model import LogisticRegression

from alzray.models.classic import Classic


class Logistic(Classic):
    version = 1
    defaults = {"C": 0.1, "max_iter": 500}
    narrowing = "rotate"

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return LogisticRegression(random_state=seed)


FAMILY = Logistic
