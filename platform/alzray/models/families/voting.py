"""A soft vote of logistic regression, extra trees and naive Bayes; for a number, of ridge and extra trees."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, VotingClassifier, VotingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

from alzray.basics.errors import InputError
from alzray.models.classic import Classic
from alzray.models.regressor import Regressor


class Voting(Classic):
    version = 1
    defaults = {"logistic__C": 0.1, "trees__min_samples_leaf": 3, "bayes__var_smoothing": 0.01}
    narrowing = "select"
    trusted_types = ("sklearn.tree._tree.Tree", "sklearn.utils._bunch.Bunch")

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        members = [
            ("logistic", LogisticRegression(max_iter=500, random_state=seed)),
            ("trees", ExtraTreesClassifier(50, random_state=seed)),
            ("bayes", GaussianNB()),
        ]
        return VotingClassifier(members, voting="soft")

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        if params.get("voting") == "hard":
            raise InputError(f"{where}.voting: hard gives no probabilities. Use a stack with `method: hard_vote`.")
        return super().resolve(params, where)

    def takes_weights(self) -> bool:
        return True  # through `**fit_params`, which a look at the signature misses


class VotingForNumbers(Regressor, Voting):
    version = 1
    defaults = {"ridge__alpha": 30.0, "trees__min_samples_leaf": 3}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return VotingRegressor(
            [("ridge", Ridge()), ("trees", ExtraTreesRegressor(50, max_features=0.3, random_state=seed))]
        )


FAMILY = Voting
VARIANTS = [VotingForNumbers]
