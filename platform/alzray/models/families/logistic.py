"""Logistic regression."""

from __future__ import annotations

from collections.abc import Mapping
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

    @classmethod
    def built_with(cls, params: Mapping[str, Any], seed: int) -> Any:
        if cls.minds_the_axes(params):  # the usual solver takes no such penalty
            return cls.new_estimator(seed).set_params(solver="saga")
        return cls.new_estimator(seed)

    @classmethod
    def minds_the_axes(cls, params: Mapping[str, Any]) -> bool:
        return bool(params.get("l1_ratio")) or params.get("penalty") in ("l1", "elasticnet")


FAMILY = Logistic
