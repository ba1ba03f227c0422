"""Any scikit-learn classifier as a family.

It is stored with skops, which writes objects as data and refuses to load a type that was not vouched for. Here, that
is a class of the estimator's own code or of scikit-learn. A function is never vouched for.
"""

from __future__ import annotations

import functools
import inspect
import json
import pickle
import pkgutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import has_fit_parameter

from alzray.basics.errors import InputError, some
from alzray.models.classic import ESTIMATOR_FILE, Classic, estimator_params, margins_as_probabilities, skops_io
from alzray.models.contract import Recipe
from alzray.models.imported import FromImportPath
from alzray.targets.classes.target import Classes
from alzray.targets.contract import Target

_PLAIN_CONTAINERS = ("collections.OrderedDict", "collections.defaultdict", "numpy.dtype")
_TRIAL_ROWS, _TRIAL_COLUMNS = 120, 8


@dataclass(frozen=True)
class _Rehearsal:
    """What fits to synthetic numbers show of an estimator."""

    storage_problem: str
    grows_with_rows: bool


class OwnEstimator(FromImportPath, Classic):
    version = 1

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        name = cls.imported.found.__name__
        required = [key for key in cls._required_arguments() if key not in params]
        if required:
            raise InputError(f"{where}.{required[0]}: {name} needs this key.")
        estimator = cls.built_with(params, seed=0)
        if not hasattr(estimator, "__sklearn_tags__") or not is_classifier(estimator):
            raise InputError(f"{where}: {name} is not a scikit-learn classifier, so it cannot predict classes.")
        resolved = super().resolve(params, where)
        estimator.set_params(**estimator_params(resolved))
        if not hasattr(estimator, "predict_proba") and not hasattr(estimator, "decision_function"):
            raise InputError(f"{where}: {name} has neither predict_proba nor decision_function, so it cannot rank.")
        return resolved

    @classmethod
    def built_with(cls, params: Mapping[str, Any], seed: int) -> Any:
        estimator = cls.imported.found(**{key: params[key] for key in cls._required_arguments()})
        seeded = [key for key in estimator.get_params() if key.rpartition("__")[2] == "random_state"]
        return estimator.set_params(**dict.fromkeys(seeded, seed))

    @classmethod
    def storage_problem(cls, params: Mapping[str, Any], target: Target) -> str:
        return cls._rehearsed(json.dumps(estimator_params(params)), target.outputs).storage_problem

    @classmethod
    def caveat(cls, params: Mapping[str, Any]) -> str:
        if has_fit_parameter(cls.built_with(params, seed=0), "sample_weight"):
            return ""
        return f"{cls.imported.found.__name__} takes no weights, so each of its training rows counted once"

    @property
    def holds_training_rows(self) -> bool:
        """We do not know what is inside it. So it may hold them if more rows make it any larger."""
        params = json.dumps(estimator_params(self.recipe.params))
        return super().holds_training_rows or self._rehearsed(params, self.recipe.target.outputs).grows_with_rows

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return super().predict_matrix(matrix)
        return margins_as_probabilities(self.estimator.decision_function(matrix.astype(np.float64)))

    def save_estimator(self, folder: Path) -> None:
        try:
            with self.imported.importable():
                super().save_estimator(folder)
        except (TypeError, ValueError, RecursionError, pickle.PicklingError) as error:
            raise self._refusal(f"skops cannot write it ({error})") from None
        self._vouched_types(folder / ESTIMATOR_FILE)

    def load_estimator(self, folder: Path) -> None:
        trusted = self._vouched_types(folder / ESTIMATOR_FILE)
        with self.imported.importable():
            self.estimator = skops_io().load(folder / ESTIMATOR_FILE, trusted=trusted)

    def _vouched_types(self, file: Path) -> list[str]:
        """The types in `file` that skops does not know. It raises `InputError` if we cannot vouch for one."""
        names = skops_io().get_untrusted_types(file=file)
        with self.imported.importable():
            unsafe = [name for name in names if not self._is_own_class(name)]
        if unsafe:
            raise self._refusal(f"loading it would run {some(unsafe)}")
        return list(names)

    def _is_own_class(self, name: str) -> bool:
        if name in _PLAIN_CONTAINERS:
            return True
        own_packages = {"sklearn", *(source.stem for source in self.imported.sources)}
        if name.partition(".")[0] not in own_packages:
            return False
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError):
            return False
        # A module also has the names that it imports, so where the class was defined counts, and not its name.
        return isinstance(found, type) and f"{found.__module__}.{found.__name__}" == name

    def _refusal(self, reason: str) -> InputError:
        name = self.imported.found.__name__
        return InputError(
            f"{name} cannot be stored safely: {reason}. alzray never stores a pickle. "
            "Use another estimator, or add this one as a plugin with a `save` and a `load` of its own."
        )

    @classmethod
    def _required_arguments(cls) -> list[str]:
        arguments = inspect.signature(cls.imported.found).parameters.values()
        by_name = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        return [given.name for given in arguments if given.default is given.empty and given.kind in by_name]

    @classmethod
    @functools.cache
    def _rehearsed(cls, params_json: str, n_classes: int) -> _Rehearsal:
        recipe = Recipe("", json.loads(params_json), inputs=(), target=Classes.named(range(n_classes)))
        labels = np.arange(2 * _TRIAL_ROWS) % n_classes
        rows = (np.random.default_rng(0).normal(size=(len(labels), _TRIAL_COLUMNS)) + labels[:, None] / 4).astype("f4")
        small, large = cls(recipe), cls(recipe)
        try:
            small.fit_matrix(rows[:_TRIAL_ROWS], labels[:_TRIAL_ROWS], np.ones(_TRIAL_ROWS))
            large.fit_matrix(rows, labels, np.ones(len(rows)))
            expected = small.predict_matrix(rows)
        except ValueError:  # its params may suit only the study's own columns; saving a real fit checks it again
            return _Rehearsal(storage_problem="", grows_with_rows=True)
        with tempfile.TemporaryDirectory() as folder:
            reloaded = cls(recipe)
            try:
                small.save_estimator(Path(folder))
                reloaded.load_estimator(Path(folder))
            except InputError as error:
                return _Rehearsal(str(error), grows_with_rows=True)
        if not np.allclose(reloaded.predict_matrix(rows), expected, equal_nan=True):
            return _Rehearsal(str(small._refusal("it predicts otherwise once it is reloaded")), grows_with_rows=True)
        with cls.imported.importable():  # these pickles are only measured
            growth = len(pickle.dumps(large.estimator)) - len(pickle.dumps(small.estimator))
        return _Rehearsal(storage_problem="", grows_with_rows=abs(growth) >= _TRIAL_ROWS)
