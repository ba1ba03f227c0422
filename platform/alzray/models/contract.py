"""The contract that every family keeps. tests/models/test_conformance.py holds each of them to it.

1. `fit` learns from the `Training` that it is given and from nothing else; the seed fixes the result. Each
   subject counts once, however many visits they have.
2. `predict` returns (visits, classes) probabilities. A visit's result does not depend on the visits beside it.
   An empty cell or an unseen category counts as a typical value, and `filled` names it.
3. `load` after `save` predicts the same, and runs no code from the folder.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from alzray.cohort.visits import Arrays, Form, Visits
from alzray.models.own_code import without_folder


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a fit, apart from its data."""

    family: str
    params: dict[str, Any]
    inputs: tuple[str, ...]
    n_classes: int
    seed: int = 0
    site_input: str | None = None  # the input that names each visit's site, for harmonisation
    augment: dict[str, float] | None = None  # a classifier's copies of its training frames

    def as_stored(self) -> dict[str, Any]:
        """Without the place of the user's code, which may move."""
        return asdict(self) | {"family": without_folder(self.family)}

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.inputs, self.site_input) if self.site_input else self.inputs


@dataclass(frozen=True)
class Training:
    visits: Visits
    labels: np.ndarray
    subjects: np.ndarray

    def take(self, positions: np.ndarray, names: Sequence[str] | None = None) -> Training:
        return Training(self.visits.take(positions, names), self.labels[positions], self.subjects[positions])


@dataclass(frozen=True)
class Watch:
    """How a long fit is shared and followed. `on_epoch` gets the curve so far, and can end the fit by raising."""

    on_epoch: Callable[[list[dict[str, float]]], None] | None = None
    checkpoint: Path | None = None
    monitored: Training | None = None  # its loss joins the curve as `monitored_loss`, and never affects the weights
    rank: int = 0
    workers: int = 1


class Model(abc.ABC):
    is_network: ClassVar[bool] = False
    libraries: ClassVar[tuple[str, ...]] = ()  # distributions needed to predict, beyond the package's core

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @classmethod
    @abc.abstractmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        """`params` with the family's defaults filled in; an `InputError` if one is unknown or out of range."""

    @classmethod
    def libraries_for(cls, params: Mapping[str, Any]) -> tuple[str, ...]:
        return cls.libraries

    @classmethod
    def outside_code(cls) -> list[Path]:
        """Source outside the package that a registered model must carry."""
        return []

    @classmethod
    def outside_fingerprint(cls, params: Mapping[str, Any]) -> str:
        """Changes with any code or file outside the package that decides a fit."""
        return ""

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        """What this family takes, if it is not `forms`."""
        return ""

    @classmethod
    def usable(cls, visits: Visits, inputs: Sequence[str]) -> np.ndarray:
        """The visits that can be fitted or predicted: those with every array input, or else with any table."""
        arrays = [name for name in inputs if isinstance(visits.inputs[name], Arrays)]
        if arrays:
            return np.logical_and.reduce([visits.has(name) for name in arrays])
        return np.logical_or.reduce([visits.has(name) for name in inputs])

    @property
    def holds_training_rows(self) -> bool:
        return False

    def filled(self, visits: Visits) -> dict[str, np.ndarray]:
        """For each table column, the visits for which `predict` puts a stand-in in place of its cell."""
        return {}

    def facts(self) -> dict[str, Any]:
        """JSON-like facts about the fitted model, for the report."""
        return {}

    @abc.abstractmethod
    def fit(self, training: Training, watch: Watch | None = None) -> None: ...

    @abc.abstractmethod
    def predict(self, visits: Visits) -> np.ndarray: ...

    @abc.abstractmethod
    def save(self, folder: Path) -> None: ...

    @abc.abstractmethod
    def load(self, folder: Path) -> None: ...


def mean_by_visit(probabilities: np.ndarray, visit_of_sample: np.ndarray) -> np.ndarray:
    """Averages slices or windows to their visit."""
    totals = np.zeros((visit_of_sample.max() + 1, probabilities.shape[1]))
    np.add.at(totals, visit_of_sample, probabilities)
    return totals / totals.sum(axis=1, keepdims=True)
