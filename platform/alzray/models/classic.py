"""What the thirteen classifiers share: a scikit-learn style estimator on the encoded inputs."""

from __future__ import annotations

import functools
import importlib
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import sklearn
from safetensors.numpy import load_file, save_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from alzray.basics.errors import InputError, did_you_mean
from alzray.cohort.visits import Arrays, Visits
from alzray.models.augmented import AugmentedFrames
from alzray.models.contract import Model, Recipe, Training, Watch, mean_by_visit
from alzray.models.encoder import Encoder
from alzray.models.narrowing import Narrowing, fit_narrowing, narrowed
from alzray.targets.weights import balanced_weights

_KEEP = "keep_features"
_TORCH_BRANCH = "sklearn.externals.array_api_compat.torch"


class Classic(Model):
    defaults: ClassVar[dict[str, Any]] = {}
    narrowing: ClassVar[Narrowing] = "none"
    keeps_rows: ClassVar[bool] = False
    max_samples: ClassVar[int | None] = None  # for estimators whose time grows with the square
    trusted_types: ClassVar[tuple[str, ...]] = ()  # beyond those that skops trusts

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.encoder = Encoder(recipe.inputs, recipe.site_input)
        self.narrower: dict[str, np.ndarray] = {}
        self.estimator: Any = None

    @classmethod
    def new_estimator(cls, seed: int) -> Any:
        raise NotImplementedError

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        estimator = cls.new_estimator(0)
        known = [*estimator.get_params(), _KEEP]
        if unknown := [key for key in params if key not in known]:
            raise InputError(*(f"{where}.{key}: unknown key. {did_you_mean(key, known)}" for key in unknown))
        resolved = cls.defaults | dict(params)
        if (keep := resolved.get(_KEEP)) is not None and (not isinstance(keep, int) or keep < 1):
            raise InputError(f"{where}.{_KEEP}: should be a whole number from 1, but is {keep!r}.")
        if hasattr(estimator, "_parameter_constraints"):
            try:
                estimator.set_params(**_of_estimator(resolved))._validate_params()
            except ValueError as error:
                raise InputError(f"{where}: {error}") from None
        return resolved

    @property
    def holds_training_rows(self) -> bool:
        return self.keeps_rows or "basis" in self.narrower  # the basis spans the training rows

    def fit(self, training: Training, watch: Watch | None = None) -> None:
        encoding = (self.recipe.reads, repr(self.recipe.augment))
        memo, key = training.visits.memo, (encoding, self.narrowing, keep := self.recipe.params.get(_KEEP))
        if key not in memo:
            if encoding not in memo:
                encoded = self.encoder.fit_transform(self._augmented(training.visits), training.subjects)
                memo[encoding] = (self.encoder, *encoded)
            encoder, matrix, visit_of = memo[encoding]
            narrower = fit_narrowing(self.narrowing, matrix, training.labels[visit_of], keep)
            memo[key] = (encoder, narrower, narrowed(matrix, narrower), visit_of)
        self.encoder, self.narrower, matrix, visit_of = memo[key]
        # A visit counts the same however many slices or windows it has.
        weights = (balanced_weights(training.labels, training.subjects) / np.bincount(visit_of))[visit_of]
        self.fit_matrix(matrix, training.labels[visit_of], weights / weights.mean())

    def filled(self, visits: Visits) -> dict[str, np.ndarray]:
        return self.encoder.filled(visits)

    def _augmented(self, visits: Visits) -> Visits:
        if not (settings := self.recipe.augment):
            return visits
        frames = {name: values for name, values in visits.inputs.items() if isinstance(values, Arrays)}
        return Visits(
            visits.inputs
            | {n: AugmentedFrames(v.files, v.names, settings, self.recipe.seed) for n, v in frames.items()}
        )

    def fit_matrix(self, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        if self.max_samples and len(matrix) > self.max_samples:
            chosen = _stratified_sample(labels, self.max_samples, self.recipe.seed)
            matrix, labels, weights = matrix[chosen], labels[chosen], weights[chosen]
        self.estimator = self.new_estimator(self.recipe.seed).set_params(
            **_of_estimator(self.defaults | self.recipe.params)
        )
        self.adapt(matrix)
        weighted = {"sample_weight": weights} if self.takes_weights() else {}
        with warnings.catch_warnings(), sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # a capped fit is a valid model, judged like any other
            self.estimator.fit(matrix, labels, **weighted)

    def adapt(self, matrix: np.ndarray) -> None:
        """Lets a family fit its parameters to the size of the training set."""

    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(self.estimator, "sample_weight"))

    def predict(self, visits: Visits) -> np.ndarray:
        # The encoder is kept in the memo, so its id cannot pass to another.
        if id(self.encoder) not in visits.memo:
            visits.memo[id(self.encoder)] = (self.encoder, *self.encoder.transform(visits))
        _, matrix, visit_of = visits.memo[id(self.encoder)]
        return mean_by_visit(self.probabilities(narrowed(matrix, self.narrower)), visit_of)

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        # In single precision, confident predictions would round to 1 and tie.
        return np.asarray(self.estimator.predict_proba(matrix.astype(np.float64)))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        save_file(
            {key: np.ascontiguousarray(value) for key, value in self.narrower.items()}, folder / "narrowing.safetensors"
        )
        self.save_estimator(folder)

    def load(self, folder: Path) -> None:
        self.encoder.load(folder)
        self.narrower = load_file(folder / "narrowing.safetensors")
        self.load_estimator(folder)

    def save_estimator(self, folder: Path) -> None:
        _skops().dump(self.estimator, folder / "estimator.skops")

    def load_estimator(self, folder: Path) -> None:
        self.estimator = _skops().load(folder / "estimator.skops", trusted=list(self.trusted_types))


@functools.cache
def _skops() -> Any:
    """Its import walks through all of scikit-learn, and so loads torch for seconds, unless that branch is hidden."""
    modules: dict[str, Any] = sys.modules
    is_hidden = modules.setdefault(_TORCH_BRANCH, None) is None
    try:
        return importlib.import_module("skops.io")
    finally:
        if is_hidden:
            del modules[_TORCH_BRANCH]


def _of_estimator(params: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in params.items() if key != _KEEP}


def _stratified_sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    firsts = by_class[np.unique(labels[by_class], return_index=True)[1]]
    return np.union1d(by_class[np.linspace(0, len(labels) - 1, size).astype(int)], firsts)
