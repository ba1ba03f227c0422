"""The contract of a target: the one object that knows what is predicted.

Other code passes three things around without looking inside them:

- labels, with one entry per visit;
- values, which are (visits, outputs) numbers from a model, and NaN for a visit without any;
- decisions, which are what a model's head makes of its values.
"""

from __future__ import annotations

import abc
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from alzray.basics.settings import Settings
from alzray.display.blocks import Block
from alzray.tables.table import Table
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import Estimate
from alzray.targets.weights import visit_weights

if TYPE_CHECKING:
    import pandas as pd
    import torch

CALIBRATE = "calibrate"  # the method of a head with one member


@dataclass(frozen=True)
class Score:
    """The metric that searches climb, and by which models and controls are compared. Higher is better."""

    key: str  # in metrics.json
    title: str
    chance: float
    perfect: float

    @property
    def inner_key(self) -> str:
        return f"inner_{self.key}"


@dataclass(frozen=True)
class Requirement:
    """What a model must show besides a good score, to be of use."""

    key: str  # in metrics.json
    is_met: bool
    measure: str  # what was measured, in words
    estimate: Estimate
    bar: str  # what it must be, in words
    caution: str  # a sentence for the verdict, if it is not met


@dataclass(frozen=True)
class HeldOut:
    """A study's results, for the target's own part of the report."""

    predictions: Mapping[str, Predictions]  # of the registered models, the best first
    metrics: Mapping[str, Any]  # as in metrics.json
    prevalence: float


class Head(abc.ABC):
    """The last step of a model: it calibrates one member or stacks several. It is a dataclass of JSON-like values."""

    weights: list[float]  # one per member

    @abc.abstractmethod
    def apply(self, members: np.ndarray) -> np.ndarray:
        """Turns the members' (members, visits, outputs) values into the model's."""

    @abc.abstractmethod
    def decide(self, values: np.ndarray) -> np.ndarray:
        """The decision for each visit."""

    def coefficients(self) -> list[float]:
        """The fitted numbers that tell this head from another."""
        return self.weights

    def tags(self) -> dict[str, Any]:
        """JSON-like facts for the registered version."""
        return {}


class Target(Settings, abc.ABC):
    """A study's `label`."""

    score: ClassVar[Score]
    metric_titles: ClassVar[dict[str, str]]  # every metric that is one number, the score first
    closing_metrics: ClassVar[dict[str, str]] = {}  # those beside the score in the terminal, with short titles
    subgroup_metrics: ClassVar[tuple[str, ...]] = ()  # those beside the score in the table of subgroups
    stack_methods: ClassVar[dict[str, str]]  # the default first, each with words to put before its members
    control_family: ClassVar[str]  # the simple family that the controls use
    stratum_word: ClassVar[str] = "group"
    strata_word: ClassVar[str] = "groups"
    value_word: ClassVar[str] = "prediction"

    kind: str
    column: str

    # Labels

    def cohort_columns(self) -> list[str]:
        return [self.column]

    def measured_columns(self) -> list[str]:
        """The columns that are read as amounts, in which a code such as 999 would pass for a value."""
        return self.cohort_columns()

    @abc.abstractmethod
    def read(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and the reason why it has none, or ""."""

    def cohort_problems(self, table: Table, is_kept: np.ndarray, is_external: np.ndarray) -> list[str]:
        """Why the kept rows cannot make a study. External rows are those of a separate test cohort."""
        return []

    @abc.abstractmethod
    def leak(self, cells: np.ndarray, labels: np.ndarray, subjects: np.ndarray, columns: int) -> str:
        """How one of an input's `columns` columns gives the label away, or "" if it does not."""

    @abc.abstractmethod
    def example_labels(self, count: int) -> np.ndarray:
        """Synthetic labels that go through the strata in turn. A family is tried on them before any real fit."""

    # Strata

    @property
    @abc.abstractmethod
    def stratum_names(self) -> tuple[str, ...]:
        """The groups that folds and resamples keep in balance, and by which a cohort is described."""

    @abc.abstractmethod
    def strata(self, labels: np.ndarray) -> np.ndarray:
        """Each visit's position in `stratum_names`. A subject counts in the highest of their visits'."""

    def are_controls(self, labels: np.ndarray) -> np.ndarray:
        """The visits from which norms are learnt."""
        return self.strata(labels) == 0

    # Fitting

    @property
    @abc.abstractmethod
    def outputs(self) -> int:
        """How many values a model gives for a visit."""

    def training_weights(self, labels: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        return visit_weights(subjects)

    @abc.abstractmethod
    def loss(self, outputs: torch.Tensor, labels: torch.Tensor, settings: Any) -> torch.Tensor:
        """A network's loss for each sample. `settings` are its training settings."""

    def values_of(self, outputs: torch.Tensor) -> torch.Tensor:
        """A network's raw outputs as values."""
        return outputs

    def severity(self, outputs: torch.Tensor) -> torch.Tensor:
        """For each sample, the number that saliency explains."""
        return outputs[:, -1]

    def pooled(self, values: np.ndarray, visit_of_sample: np.ndarray) -> np.ndarray:
        """Averages the values of slices or windows to their visit."""
        return sum_by_visit(values, visit_of_sample) / np.bincount(visit_of_sample)[:, None]

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each visit, how far two predictions lie apart."""
        return np.abs(first - second).mean(axis=1)

    @abc.abstractmethod
    def as_numbers(self, labels: np.ndarray) -> np.ndarray:
        """(*labels.shape, outputs): what a linear regression is fitted to, so that its predictions can be scored."""

    @abc.abstractmethod
    def fit_head(self, method: str, members: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> Head:
        """Fits a head to the members' out-of-fold values. `method` is `CALIBRATE` or one of `stack_methods`."""

    @abc.abstractmethod
    def stored_head(self, fields: Mapping[str, Any]) -> Head: ...

    # Scoring

    @abc.abstractmethod
    def scores(self, labels: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The score under each row of the (draws, visits) `weights`, or NaN if these visits cannot show it."""

    def score_of(self, labels: np.ndarray, values: np.ndarray, subjects: np.ndarray) -> float:
        """The score when each subject counts once."""
        return float(self.scores(labels, values, visit_weights(subjects)[None])[0])

    def subjects_behind_score(self, predictions: Predictions) -> int:
        return len(set(predictions.subjects))

    @abc.abstractmethod
    def estimates(self, predictions: Predictions) -> dict[str, Estimate]:
        """Each metric with its 95% interval, from `resampling.resampled`."""

    def requirements(self, estimates: Mapping[str, Estimate]) -> list[Requirement]:
        return []

    def stages(self, predictions: Predictions) -> dict[str, Predictions]:
        """Simpler questions inside this one, which get metrics of their own."""
        return {}

    # Files

    def summary(self) -> dict[str, Any]:
        """What metrics.json and a version's tags say of this target. Results are comparable only if it is equal."""
        return {"target": self.model_dump(mode="json")}

    @abc.abstractmethod
    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]: ...

    @abc.abstractmethod
    def value_columns(self, values: np.ndarray) -> dict[str, np.ndarray]: ...

    @abc.abstractmethod
    def decision_columns(self, decisions: np.ndarray) -> dict[str, np.ndarray]: ...

    def head_columns(self, head: Head) -> dict[str, float]:
        """Constants that `predict` adds to each row, so that its decisions can be followed."""
        return {}

    @abc.abstractmethod
    def read_labels(self, rows: pd.DataFrame) -> np.ndarray:
        """The reverse of `label_columns`. The cells may be text."""

    @abc.abstractmethod
    def read_results(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """The reverse of `value_columns` and `decision_columns`. The cells may be text."""

    # Words

    def rule_in_brief(self, head: Head) -> list[str]:
        """Sentences for the terminal on how a model comes to its decisions."""
        return []

    def rule_in_full(self, head: Head) -> list[str]:
        """The same, for the model card."""
        return []

    def rule_in_methods(self) -> list[str]:
        """The same, for the report's methods."""
        return []

    def unscored_folds(self, count: int) -> str:
        """A sentence for the methods on the test folds that had a single stratum."""
        return f"{count} test folds had one {self.stratum_word}."

    def report_blocks(self, held_out: HeldOut) -> Iterator[Block]:
        """The tables and figures that only this kind of target has."""
        return iter(())


def sum_by_visit(values: np.ndarray, visit_of_sample: np.ndarray) -> np.ndarray:
    totals = np.zeros((visit_of_sample.max() + 1, values.shape[1]))
    np.add.at(totals, visit_of_sample, values)
    return totals
