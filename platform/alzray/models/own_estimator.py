"""Any scikit-learn classifier or regressor as a family, by its import path."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from sklearn.base import is_classifier, is_regressor

from alzray.basics.errors import InputError
from alzray.models.estimator import Estimator, NumberEstimator
from alzray.models.imported import FromImportPath

_INNER_ESTIMATORS = {"estimator", "estimators", "base_estimator"}


class OwnEstimator(FromImportPath, Estimator):
    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        name = cls.imported.found.__name__
        required = cls._required_arguments()
        if _INNER_ESTIMATORS.intersection(required):
            raise cls._needs_code(where)
        for key in required:
            if key not in params:
                raise InputError(f"{where}.{key}: {name} needs this key.")
        estimator = cls.built_with(params, seed=0)
        try:
            predicts = hasattr(estimator, "__sklearn_tags__") and cls.is_of_its_kind(estimator)
        except AttributeError:  # it asks an inner estimator, which is None by default
            raise cls._needs_code(where) from None
        if not predicts:
            raise InputError(f"{where}: {name} is not a scikit-learn classifier or regressor.")
        return super().resolve(params, where)

    @classmethod
    def is_of_its_kind(cls, estimator: Any) -> bool:
        return bool(is_classifier(estimator))

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        return cls.built_with({}, seed)

    @classmethod
    def built_with(cls, params: Mapping[str, Any], seed: int) -> Any:
        estimator = cls.imported.found(**{key: params[key] for key in cls._required_arguments()})
        seeded = [key for key in estimator.get_params() if key.rpartition("__")[2] == "random_state"]
        return estimator.set_params(**dict.fromkeys(seeded, seed))

    @classmethod
    def own_packages(cls) -> set[str]:
        return {source.stem for source in cls.imported.sources}

    @classmethod
    def importable(cls) -> AbstractContextManager[None]:
        return cls.imported.importable()

    @classmethod
    def _required_arguments(cls) -> list[str]:
        arguments = inspect.signature(cls.imported.found).parameters.values()
        by_name = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        return [given.name for given in arguments if given.default is given.empty and given.kind in by_name]

    @classmethod
    def _needs_code(cls, where: str) -> InputError:
        return InputError(
            f"{where}: {cls.imported.found.__name__} is built from other estimators, which a study file cannot give. "
            "Build it in a class of your own, or in a plugin."
        )


class OwnRegressor(OwnEstimator, NumberEstimator):
    @classmethod
    def is_of_its_kind(cls, estimator: Any) -> bool:
        return bool(is_regressor(estimator))
