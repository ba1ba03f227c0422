"""A small multi-layer perceptron."""

from __future__ import annotations

from typing import Any

from sklearn.neural_network import MLPClassifier, MLPRegressor

from alzray.models.classic import Classic
from alzray.models.regressor import Regressor


class Mlp(Classic):
    version = 1
    defaults = {"hidden_layer_sizes": 32, "alpha": 3.0, "solver": "lbfgs", "max_iter": 100}
    narrowing = "rotate"
    trusted_types = tuple(f"sklearn.neural_network._stochastic_optimizers.{name}Optimizer" for name in ("Adam", "SGD"))

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return MLPClassifier(random_state=seed)


class MlpForNumbers(Regressor, Mlp):
    version = 1
    defaults = Mlp.defaults | {"alpha": 10.0}

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return MLPRegressor(random_state=seed)


FAMILY = Mlp
VARIANTS = [MlpForNumbers]
