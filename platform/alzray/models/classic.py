"""What the classic families share: a scikit-learn style estimator on the encoded inputs."""

from __future__ import annotations

import abc
import functools
import importlib
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import sklearn
from safetensors.numpy import load_file, save_file
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from alzray.basics.errors import InputError, Problems, did_you_mean
from alzray.cohort.visits import Arrays, Visits
from alzray.models.augmented import AugmentedFrames
from alzray.models.contract import Model, Recipe, Training, Watch
from alzray.models.encoder import Encoder
from alzray.models.narrowing import Narrowing, fit_narrowing, narrowed, widened
from alzray.models.norms import Norms, Rows, are_controls
from alzray.models.vocabulary import Vocabulary
from alzray.targets.classes.head import softmax
from alzray.targets.contract import sum_by_visit

ESTIMATOR_FILE = "estimator.skops"
_NARROWING_FILE = "narrowing.safetensors"
_KEEP = "keep_features"
_TORCH_BRANCH = "sklearn.externals.array_api_compat.torch"


@dataclass(frozen=True)
class _Encoded:
    """Some visits as a matrix. It is kept in their memo, so that the trials on one fold encode it once."""

    encoder: Encoder
    matrix: np.ndarray
    visit_of_row: np.ndarray
    norms: Norms | None = None

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes


@dataclass(frozen=True)
class _Narrowed:
    narrower: dict[str, np.ndarray]
    matrix: np.ndarray

    @property
    def nbytes(self) -> int:
        return self.matrix.nbytes if self.narrower else 0  # or it is the encoded matrix itself


class Classic(Model):
    """A family needs only `version` and `new_estimator`. Its `params` are those of the estimator."""

    version = 3
    predicts_as_since = 1
    libraries: ClassVar[tuple[str, ...]] = ("scikit-learn",)
    defaults: ClassVar[dict[str, Any]] = {}
    narrowing: ClassVar[Narrowing] = "none"  # what happens to an input of over 1,000 columns
    keeps_rows: ClassVar[bool] = False  # whether the fitted estimator holds training rows
    max_samples: ClassVar[int | None] = None  # for estimators whose time grows with the square
    trusted_types: ClassVar[tuple[str, ...]] = ()  # those in a stored estimator that skops does not know

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.encoder = Encoder(recipe.inputs, recipe.site_input)
        self.norms = Norms(recipe.norm_inputs) if recipe.norm_inputs else None
        self.narrower: dict[str, np.ndarray] = {}
        self.estimator: Any = None

    @classmethod
    @abc.abstractmethod
    def new_estimator(cls, seed: int) -> Any:
        """An unfitted estimator. The study's `params` are set on it afterwards."""

    @classmethod
    def built_with(cls, params: Mapping[str, Any], seed: int) -> Any:
        """Like `new_estimator`, for an estimator that needs some of `params` to be built at all."""
        return cls.new_estimator(seed)

    @classmethod
    def minds_the_axes(cls, params: Mapping[str, Any]) -> bool:
        """Whether these `params` make a rotation of the columns change the model, as a lasso's do."""
        return False

    @classmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        estimator = cls.built_with(params, seed=0)
        known = [*estimator.get_params(), _KEEP]
        unknown = [key for key in params if key not in known]
        Problems(f"{where}.{key}: unknown key. {did_you_mean(key, known)}" for key in unknown).raise_any()
        resolved = cls.defaults | dict(params)
        keep = resolved.get(_KEEP)
        if keep is not None and (not isinstance(keep, int) or keep < 1):
            raise InputError(f"{where}.{_KEEP}: should be a whole number from 1, but is {keep!r}.")
        if _can_validate(estimator):
            try:
                estimator.set_params(**estimator_params(resolved))._validate_params()
            except ValueError as error:
                raise InputError(f"{where}: {error}") from None
        return resolved

    @classmethod
    def usual_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        resolved = cls.resolve(params)
        return dict(cls.built_with(resolved, seed=0).get_params()) | resolved

    @property
    def holds_training_rows(self) -> bool:
        return self.keeps_rows or "basis" in self.narrower  # the basis spans the training rows

    @property
    def vocabularies(self) -> dict[str, Vocabulary]:
        return self.encoder.vocabularies

    def fit(self, training: Training, watch: Watch | None = None) -> None:
        encoded = self._encoded_training(training)
        labels = training.labels[encoded.visit_of_row]
        narrow = self._narrowed_training(training.visits, encoded, labels)
        self.encoder = encoded.encoder
        self.norms = encoded.norms
        self.narrower = narrow.narrower
        # A visit counts the same however many slices or windows it has.
        by_visit = self.recipe.target.training_weights(training.labels, training.subjects)
        weights = (by_visit / np.bincount(encoded.visit_of_row))[encoded.visit_of_row]
        self.fit_matrix(narrow.matrix, labels, weights / weights.mean())

    def fit_matrix(self, matrix: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        """Fits the estimator to rows that are encoded already."""
        if self.max_samples and len(matrix) > self.max_samples:
            chosen = _stratified_sample(self.recipe.target.strata(labels), self.max_samples, self.recipe.seed)
            matrix, labels, weights = matrix[chosen], labels[chosen], weights[chosen]
        params = estimator_params(self.defaults | self.recipe.params)
        self.estimator = self.built_with(params, self.recipe.seed).set_params(**params)
        self.adapt(matrix)
        weighted = {"sample_weight": weights} if self.takes_weights() else {}
        was_validated = _can_validate(self.estimator)  # by `resolve`, once for all fits
        with (
            warnings.catch_warnings(),
            sklearn.config_context(assume_finite=True, skip_parameter_validation=was_validated),
        ):
            warnings.simplefilter("ignore", ConvergenceWarning)  # a capped fit is a valid model, judged like any other
            self.estimator.fit(matrix, labels, **weighted)
        _forget_row_weights(self.estimator)

    def adapt(self, matrix: np.ndarray) -> None:
        """Lets a family fit its parameters to the size of the training set."""

    def takes_weights(self) -> bool:
        return bool(has_fit_parameter(self.estimator, "sample_weight"))

    def predict(self, visits: Visits) -> np.ndarray:
        key = id(self.encoder)  # the memo keeps the encoder alive, so its id cannot pass to another
        if key not in visits.memo:
            matrix, visit_of_row = self.encoder.transform(visits)
            if self.norms:
                matrix = self.norms.features(matrix, self._rows_for_norms(visits, visit_of_row))
            visits.memo[key] = _Encoded(self.encoder, matrix, visit_of_row, self.norms)
        encoded = visits.memo[key]
        values = self.predict_matrix(narrowed(encoded.matrix, self.narrower))
        return self.recipe.target.pooled(values, encoded.visit_of_row)

    def predict_matrix(self, matrix: np.ndarray) -> np.ndarray:
        # In single precision, confident predictions would round to 1 and tie.
        return np.asarray(self.estimator.predict_proba(matrix.astype(np.float64)))

    def predict_numbers(self, matrix: np.ndarray) -> np.ndarray:
        """What the estimator gives if it is a regressor."""
        return np.asarray(self.estimator.predict(matrix.astype(np.float64)))

    def filled(self, visits: Visits) -> dict[str, np.ndarray]:
        filled = self.encoder.filled(visits)
        if self.norms:
            for column, gaps in self.norms.covariates.filled(visits).items():
                filled[column] = filled.get(column, False) | gaps
        return filled

    def deviations(self, visits: Visits) -> dict[str, np.ndarray]:
        if self.norms is None:
            return {}
        matrix, visit_of_row = self.encoder.transform(visits, clip_sd=np.inf)
        found = self.norms.deviations(matrix, self._rows_for_norms(visits, visit_of_row))
        names = np.array(self.encoder.names(visits))
        by_visit = sum_by_visit(found[:, names != ""], visit_of_row) / np.bincount(visit_of_row)[:, None]
        return dict(zip(names[names != ""].tolist(), by_visit.T, strict=True))

    def linear_weights(self, visits: Visits) -> dict[str, np.ndarray]:
        weights = self._weights_by_feature()
        return {} if weights is None else self.encoder.by_array_input(weights, visits)

    def coefficients(self, visits: Visits) -> dict[str, float]:
        weights = self._weights_by_feature()
        if weights is None:
            return {}
        return dict(zip(self.encoder.names(visits, with_levels=True), weights.tolist(), strict=True))

    def estimator_weights(self) -> np.ndarray | None:
        """If it is linear, the weights that lead towards the last of its outputs."""
        is_one_against_one = hasattr(self.estimator, "decision_function_shape") and self.recipe.target.outputs > 2
        if getattr(self.estimator, "coef_", None) is None or is_one_against_one:
            return None
        weights = np.atleast_2d(self.estimator.coef_)
        return weights[-1] - weights[0] if len(weights) > 1 else weights[0]

    def _weights_by_feature(self) -> np.ndarray | None:
        weights = self.estimator_weights()
        return None if weights is None else widened(weights, self.narrower, len(self.encoder.state["kept"]))

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        if self.norms:
            self.norms.save(folder)
        arrays = {key: np.ascontiguousarray(value) for key, value in self.narrower.items()}
        save_file(arrays, folder / _NARROWING_FILE)
        self.save_estimator(folder)

    def load(self, folder: Path) -> None:
        self.encoder.load(folder)
        if self.norms:
            self.norms.load(folder)
        self.narrower = load_file(folder / _NARROWING_FILE)
        self.load_estimator(folder)

    def save_estimator(self, folder: Path) -> None:
        skops_io().dump(self.estimator, folder / ESTIMATOR_FILE)

    def load_estimator(self, folder: Path) -> None:
        try:
            self.estimator = skops_io().load(folder / ESTIMATOR_FILE, trusted=list(self.trusted_types))
        except skops_io().exceptions.UntrustedTypesFoundException:
            types = skops_io().get_untrusted_types(file=folder / ESTIMATOR_FILE)
            raise InputError(
                f"a stored {self.recipe.family} is not loaded, since it holds types that are not among the family's "
                f"`trusted_types`: {', '.join(sorted(set(types) - set(self.trusted_types)))}."
            ) from None

    def _encoded_training(self, training: Training) -> _Encoded:
        memo = training.visits.memo
        key = (self.recipe.reads, self.recipe.norm_inputs, repr(self.recipe.augment))
        if key not in memo:
            visits = self._augmented(training.visits)
            contrasts = self.recipe.target.contrasts(training.labels)
            if self.norms:  # a site keeps what it owes to its ages too, or the norms would take that away again
                contrasts = np.column_stack([contrasts, self.norms.fit_covariates(training.visits, training.subjects)])
            matrix, visit_of_row = self.encoder.fit_transform(visits, training.subjects, contrasts)
            if self.norms:
                rows = self._rows_for_norms(visits, visit_of_row)
                is_control = are_controls(self.recipe.target, training.labels, training.subjects)
                matrix = self.norms.fit(matrix, rows, training.subjects[visit_of_row], is_control[visit_of_row])
            memo[key] = _Encoded(self.encoder, matrix, visit_of_row, self.norms)
        encoded: _Encoded = memo[key]
        return encoded

    def _rows_for_norms(self, visits: Visits, visit_of_row: np.ndarray) -> Rows:
        covariates = visits.take(visit_of_row, self.recipe.norm_inputs)
        covariate_names = {name.casefold() for values in covariates.inputs.values() for name in values.names}
        covariate_names |= {f"{used}.{name}".casefold() for used in self.recipe.inputs for name in covariate_names}
        is_covariate = np.array([name.casefold() in covariate_names for name in self.encoder.names(visits)])
        is_measured = self.encoder.measured(visits) & ~is_covariate
        return Rows(covariates, self.encoder.at_sites(visits)[visit_of_row], is_measured)

    def _narrowed_training(self, visits: Visits, encoded: _Encoded, labels: np.ndarray) -> _Narrowed:
        keep = self.recipe.params.get(_KEEP)
        how = "none" if self.minds_the_axes(self.recipe.params) else self.narrowing
        key = (id(encoded), how, keep)
        if key not in visits.memo:
            narrower = fit_narrowing(how, encoded.matrix, self.recipe.target.contrasts(labels), keep)
            visits.memo[key] = _Narrowed(narrower, narrowed(encoded.matrix, narrower))
        narrow: _Narrowed = visits.memo[key]
        return narrow

    def _augmented(self, visits: Visits) -> Visits:
        if not self.recipe.augment:
            return visits
        inputs = dict(visits.inputs)
        for name, values in visits.inputs.items():
            if isinstance(values, Arrays):
                inputs[name] = AugmentedFrames(values.files, values.names, self.recipe.augment, self.recipe.seed)
        return Visits(inputs)


def estimator_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """A family's `params` without those that are ours."""
    return {key: value for key, value in params.items() if key != _KEEP}


def margins_as_probabilities(margins: np.ndarray) -> np.ndarray:
    """For an estimator's `decision_function`. These are calibrated later, by subject."""
    if margins.ndim == 1:
        margins = np.c_[-margins, margins]
    return softmax(margins)


@functools.cache
def skops_io() -> Any:
    """Its import walks through all of scikit-learn, and so loads torch for seconds, unless that branch is hidden."""
    modules: dict[str, Any] = sys.modules
    if _TORCH_BRANCH in modules:
        return importlib.import_module("skops.io")
    modules[_TORCH_BRANCH] = None  # importing it now raises ImportError
    try:
        return importlib.import_module("skops.io")
    finally:
        del modules[_TORCH_BRANCH]


def _can_validate(estimator: Any) -> bool:
    """scikit-learn has no public way to check params without a fit. If this one goes, each fit checks them itself."""
    return hasattr(estimator, "_parameter_constraints") and hasattr(estimator, "_validate_params")


def _forget_row_weights(estimator: Any) -> None:
    """A forest keeps them and predicts without them. They balance the classes, and so give each row's diagnosis."""
    if isinstance(estimator, list | tuple):
        parts = estimator
    elif isinstance(estimator, dict):
        parts = list(estimator.values())
    elif hasattr(estimator, "estimators_") and hasattr(estimator, "_sample_weight"):  # a forest, or bagging
        estimator._sample_weight = None
        return
    else:  # such as a pipeline or a vote
        parts = list(vars(estimator).values()) if hasattr(estimator, "get_params") else []
    for part in parts:
        _forget_row_weights(part)


def _stratified_sample(strata: np.ndarray, size: int, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    by_stratum = shuffled[np.argsort(strata[shuffled], kind="stable")]
    evenly_spread = by_stratum[np.linspace(0, len(strata) - 1, size).astype(int)]
    one_of_each = by_stratum[np.unique(strata[by_stratum], return_index=True)[1]]
    return np.union1d(evenly_spread, one_of_each)
