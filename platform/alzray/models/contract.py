"""The contract that every family keeps. tests/models/test_conformance.py holds each of them to it.

1. `fit` learns from the `Training` that it is given and from nothing else, and the seed fixes the result. The
   visits count as the target weighs them.
2. `predict` returns the target's (visits, outputs) values. A visit's result does not depend on the visits beside it.
   An empty cell or an unseen category counts as a typical value, and `filled` names it.
3. `load` after `save` predicts the same, and runs no code from the folder.
4. `version` is raised whenever the same data and settings would give another model. What an earlier version
   saved is then refused, unless the same class declares `predicts_as_since = 1`: only its fitting has changed since.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from alzray.cohort.visits import Arrays, Form, Visits
from alzray.models.own_code import located, without_folder
from alzray.models.vocabulary import Vocabulary
from alzray.targets.catalogue import summarised_target
from alzray.targets.contract import Target

Curve = list[dict[str, float]]  # a point per epoch


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a fit, apart from its data."""

    family: str
    params: dict[str, Any]
    inputs: tuple[str, ...]
    target: Target
    seed: int = 0
    site_input: str | None = None  # the input that names each visit's site, for harmonisation
    augment: dict[str, float] | None = None  # a classifier's copies of its training frames
    norm_inputs: tuple[str, ...] = ()  # those with age, sex and head size, if its features are deviations

    @property
    def reads(self) -> tuple[str, ...]:
        site = [self.site_input] if self.site_input else []
        return tuple(dict.fromkeys([*self.inputs, *site, *self.norm_inputs]))

    def as_stored(self) -> dict[str, Any]:
        """Without the place of the user's code, which may move."""
        stored = vars(self) | {"family": without_folder(self.family), "target": self.target.summary()}
        if not self.norm_inputs:  # so that the fits in an earlier study folder keep their keys
            del stored["norm_inputs"]
        return stored

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], code: Path | None) -> Recipe:
        """`code` is where to look first for the user's own family."""
        # Formats 1 and 2 knew only classes, and stored their number.
        summary = stored["target"] if "target" in stored else {"classes": range(stored["n_classes"])}
        return cls(
            family=located(stored["family"], code),
            params=stored["params"],
            inputs=tuple(stored["inputs"]),
            target=summarised_target(summary),
            seed=stored["seed"],
            site_input=stored["site_input"],
            augment=stored["augment"],
            norm_inputs=tuple(stored.get("norm_inputs", ())),
        )


@dataclass(frozen=True)
class Training:
    visits: Visits
    labels: np.ndarray
    subjects: np.ndarray

    def take(self, positions: np.ndarray, names: Sequence[str] | None = None) -> Training:
        return Training(self.visits.take(positions, names), self.labels[positions], self.subjects[positions])


@dataclass(frozen=True)
class Watch:
    """How a long fit is shared and followed."""

    on_epoch: Callable[[Curve], None] | None = None  # it can end the fit by raising
    checkpoint: Path | None = None  # the fit goes on from this file if it exists, and keeps it up to date
    on_checkpoint: Callable[[], None] | None = None
    monitored: Training | None = None  # its loss joins the curve as `monitored_loss`, and never affects the weights
    rank: int = 0
    workers: int = 1


class Model(abc.ABC):
    """A family is a subclass, and a fitted model is an instance."""

    version: ClassVar[int] = 1  # here, of what all families share, such as the encoder and the subjects' weights
    targets: ClassVar[tuple[str, ...]] = ("classes",)  # the kinds that it can predict
    is_network: ClassVar[bool] = False
    has_stages: ClassVar[bool] = False  # whether one part of it finds the first class, and another tells the rest apart
    libraries: ClassVar[tuple[str, ...]] = ()  # the distributions whose release can change its results
    search_space: ClassVar[Mapping[str, Any] | None] = None  # for a plugin; ours are files in search_spaces/

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @classmethod
    @abc.abstractmethod
    def resolve(cls, params: Mapping[str, Any], where: str = "params") -> dict[str, Any]:
        """`params` with the family's defaults filled in. It raises `InputError` if one is unknown or out of range."""

    @classmethod
    def storage_problem(cls, params: Mapping[str, Any], target: Target) -> str:
        """Why such a model could not be registered, if that can be told before any real fit."""
        return ""

    @classmethod
    def settings_in_effect(cls, recipe: Recipe) -> dict[str, Any]:
        """Those of its `params` that the report's methods should give. A path of the user's is not among them."""
        return {key: value for key, value in recipe.params.items() if value not in (None, {})}

    @classmethod
    def deciding_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        """`params` as they enter the name of a fit. Those that change nothing in it have their defaults."""
        return dict(params)

    @classmethod
    def usual_params(cls, params: Mapping[str, Any]) -> dict[str, Any]:
        """`params` with every default, also those that are left to a library. A search starts from them."""
        return cls.resolve(params)

    @classmethod
    def batch_values(cls, recipe: Recipe, visits: Visits) -> float:
        """How many numbers enter a network in one step, if that tells how much of a GPU it needs."""
        return np.inf

    @classmethod
    def libraries_for(cls, params: Mapping[str, Any]) -> tuple[str, ...]:
        return cls.libraries

    @classmethod
    def inner_families(cls, params: Mapping[str, Any]) -> list[str]:
        """Other families that it is built from. Their versions and libraries count as its own."""
        return []

    @classmethod
    def outside_code(cls) -> list[Path]:
        """Source outside the package that a registered model must carry."""
        return []

    @classmethod
    def outside_fingerprint(cls, params: Mapping[str, Any]) -> str:
        """Changes with any file that decides a fit and has no version, such as the user's own code."""
        return ""

    @classmethod
    def input_problem(cls, forms: Sequence[Form]) -> str:
        """What this family takes, if it is not `forms`."""
        return ""

    @classmethod
    def caveat(cls, params: Mapping[str, Any]) -> str:
        """Where it departs from this contract, as a clause for the report's methods."""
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

    @property
    def vocabularies(self) -> dict[str, Vocabulary]:
        """For each input of words, those that it stores."""
        return {}

    def filled(self, visits: Visits) -> dict[str, np.ndarray]:
        """For each table column, the visits for which `predict` puts a stand-in in place of its cell."""
        return {}

    def deviations(self, visits: Visits) -> dict[str, np.ndarray]:
        """For each named feature, each visit's distance from the norm in standard deviations, if it takes those."""
        return {}

    def linear_weights(self, visits: Visits) -> dict[str, np.ndarray]:
        """If it is linear: for each array input, the weight of one standard deviation of each of its numbers."""
        return {}

    def for_training_rows(self) -> Model:
        """The model whose answers for its own training rows show what it relies on."""
        return self

    def coefficients(self, visits: Visits) -> dict[str, float]:
        """If it is linear: the weight of one standard deviation of each named feature."""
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
