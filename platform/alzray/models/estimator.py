"""A family around an estimator that is not ours, so that nothing is known of it until it has been tried.

It is stored with skops, which writes objects as data and refuses to load a type that was not vouched for. Here, that
is a class of the estimator's own code or of scikit-learn. A function is never vouched for.
"""

from __future__ import annotations

import functools
import json
import pickle
import pkgutil
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from alzray.basics.errors import InputError, some
from alzray.models.classic import ESTIMATOR_FILE, Classic, estimator_params, margins_as_probabilities, skops_io
from alzray.models.contract import Recipe
from alzray.models.regressor import Regressor
from alzray.targets.catalogue import summarised_target
from alzray.targets.contract import Target

_PLAIN_CONTAINERS = ("collections.OrderedDict", "collections.defaultdict", "numpy.dtype")
_TRIAL_ROWS, _TRIAL_COLUMNS = 120, 8


@dataclass(frozen=True)
class _Rehearsal:
    """What fits to synthetic numbers show of an estimator."""

    storage_problem: str
    grows_with_rows: bool


class Estimator(Classic):
    """A plugin's family needs only `version` and `new_estimator`. Its `params` are those of the estimator."""

    version = 1

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        resolved = super().resolve(params, where)
        estimator = cls.built_with(resolved, seed=0).set_params(**estimator_params(resolved))
        problem = ""
        if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.positive_only:
            problem = "takes no negative features, and alzray's are standardised"
        elif cls.predict_matrix is Estimator.predict_matrix:  # or the family reads the estimator in its own way
            problem = _ranking_problem(estimator)
        if problem:
            raise InputError(f"{where}: {type(estimator).__name__} {problem}.")
        return resolved

    @classmethod
    def own_packages(cls) -> set[str]:
        """The top-level packages, besides scikit-learn, whose classes a stored estimator may hold."""
        classes = (cls, type(cls.new_estimator(seed=0)))
        return {own.__module__.partition(".")[0] for own in classes}

    @classmethod
    def importable(cls) -> AbstractContextManager[None]:
        """Inside this, the estimator's classes can be found by their names."""
        return nullcontext()

    @classmethod
    def storage_problem(cls, params: Mapping[str, Any], target: Target) -> str:
        return cls._rehearsal(params, target).storage_problem

    @classmethod
    def caveat(cls, params: Mapping[str, Any]) -> str:
        estimator = cls.built_with(params, seed=0)
        if has_fit_parameter(estimator, "sample_weight"):
            return ""
        return f"{type(estimator).__name__} takes no weights, so each of its training rows counted once"

    @property
    def holds_training_rows(self) -> bool:
        """We do not know what is inside it. So it may hold them if more rows make it any larger."""
        return super().holds_training_rows or self._rehearsal(self.recipe.params, self.recipe.target).grows_with_rows

    def fit_matrix(self, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        """The fold's other fits share `matrix`, and an estimator without a `random_state` draws from NumPy's own."""
        state = np.random.get_state()
        np.random.seed(self.recipe.seed)
        try:
            super().fit_matrix(matrix.copy(), labels, weights)
        finally:
            np.random.set_state(state)

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return super().predict_matrix(matrix)
        return margins_as_probabilities(self.estimator.decision_function(matrix.astype(np.float64)))

    def save_estimator(self, folder: Path) -> None:
        try:
            with self.importable():
                super().save_estimator(folder)
        except (TypeError, ValueError, RecursionError, pickle.PicklingError) as error:
            raise self._refusal(f"skops cannot write it ({error})") from None
        self._vouched_types(folder / ESTIMATOR_FILE)

    def load_estimator(self, folder: Path) -> None:
        trusted = self._vouched_types(folder / ESTIMATOR_FILE)
        with self.importable():
            self.estimator = skops_io().load(folder / ESTIMATOR_FILE, trusted=trusted)

    def _vouched_types(self, file: Path) -> list[str]:
        """The types in `file` that skops does not know. It raises `InputError` if we cannot vouch for one."""
        names = skops_io().get_untrusted_types(file=file)
        with self.importable():
            unsafe = [name for name in names if not self._is_own_class(name)]
        if unsafe:
            raise self._refusal(f"loading it would run {some(unsafe)}")
        return list(names)

    def _is_own_class(self, name: str) -> bool:
        if name in _PLAIN_CONTAINERS or name in self.trusted_types:
            return True
        if name.partition(".")[0] not in {"sklearn", *self.own_packages()}:
            return False
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError):
            return False
        # A module also has the names that it imports, so where the class was defined counts, and not its name.
        return isinstance(found, type) and f"{found.__module__}.{found.__name__}" == name

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{type(self).__name__} cannot be stored safely: {reason}. alzray never stores a pickle. "
            "Use another estimator, or a plugin that has its own `save_estimator` and `load_estimator`."
        )

    @classmethod
    def _rehearsal(cls, params: Mapping[str, Any], target: Target) -> _Rehearsal:
        return cls._rehearsed(json.dumps(estimator_params(params)), json.dumps(target.summary()))

    @classmethod
    @functools.cache
    def _rehearsed(cls, params_json: str, target_json: str) -> _Rehearsal:
        target = summarised_target(json.loads(target_json))
        recipe = Recipe("", json.loads(params_json), inputs=(), target=target)
        labels = target.example_labels(2 * _TRIAL_ROWS)
        noise = np.random.default_rng(0).normal(size=(len(labels), _TRIAL_COLUMNS))
        rows = (noise + target.dealing_groups(labels)[:, None] / 4).astype(np.float32)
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
        with cls.importable():
            return _Rehearsal(storage_problem="", grows_with_rows=_may_have_grown(small.estimator, large.estimator))


class NumberEstimator(Regressor, Estimator):
    """Like `Estimator`, around a regressor."""


def _may_have_grown(small: Any, large: Any) -> bool:
    try:
        growth = len(pickle.dumps(large)) - len(pickle.dumps(small))  # these pickles are only measured
    except (pickle.PicklingError, AttributeError, TypeError):
        return True
    return abs(growth) >= _TRIAL_ROWS


def _ranking_problem(estimator: Any) -> str:
    """Why it gives no score for each class, if it does not."""
    if hasattr(estimator, "predict_proba"):
        return ""
    if not hasattr(estimator, "decision_function"):
        return "has neither predict_proba nor decision_function, so it cannot rank"
    shapes = [value for key, value in estimator.get_params().items() if key.endswith("decision_function_shape")]
    if "ovo" in shapes:
        return "would score pairs of classes. Set `decision_function_shape` to ovr"
    return ""
