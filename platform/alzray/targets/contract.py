"""The contract of a target: the one object that knows what is predicted.

Other code passes three things around without looking inside them:

- labels, with one entry per visit, which may be a row of numbers;
- values, which are (visits, outputs) numbers from a model, and NaN for a visit without any;
- decisions, which are what a model's head makes of its values.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from alzray.basics.settings import Settings
from alzray.display.blocks import Block
from alzray.display.cells import Cell
from alzray.tables.table import Table
from alzray.targets.predictions import Predictions, is_predicted
from alzray.targets.resampling import Estimate
from alzray.targets.selection import Selection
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
    meaning: str  # a sentence for a reader who has not met it
    only_ranks: bool = True  # or else it also falls if every value is off by the same amount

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

    method: str
    weights: list[float]  # one per member

    @abc.abstractmethod
    def apply(self, members: np.ndarray) -> np.ndarray:
        """Turns the members' (members, visits, outputs) values into the model's."""

    @abc.abstractmethod
    def decide(self, values: np.ndarray, has_member: np.ndarray | None = None) -> np.ndarray:
        """The decision for each visit. `has_member` marks the (members, visits) that had a value, if not all did."""

    def mean_where_incomplete(self, combined: np.ndarray, members: np.ndarray) -> np.ndarray:
        """A visit that lacks a member may get the weighted mean of the others, which are calibrated.

        That is so where their weights sum to under 1, and would draw the answer towards the cohort's mean.
        """
        has_member = is_predicted(members)
        is_incomplete = has_member.any(axis=0) & ~has_member.all(axis=0)
        is_too_light = (self.weights @ has_member < 1) | (has_member.sum(axis=0) == 1)
        means = np.einsum("mv,mvo->vo", self.shares(has_member), np.nan_to_num(members))
        return np.where((is_incomplete & is_too_light)[:, None], means, combined)

    def shares(self, has_member: np.ndarray) -> np.ndarray:
        """For each visit, the weights of the members that have it, which sum to 1."""
        weights = has_member * np.array(self.weights)[:, None]
        return weights / np.maximum(weights.sum(axis=0), 1e-12)

    def coefficients(self) -> list[float]:
        """The fitted numbers that tell this head from another."""
        return self.weights

    def tags(self) -> dict[str, Any]:
        """JSON-like facts for the registered version."""
        return {}


def with_offsets(centres: np.ndarray, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A stack fits an offset for the visits that lack a member, since those who get a test are often more ill.

    Moving each member's centre like this, and adding all offsets to the bias, gives the same answers.
    """
    return centres + offsets / weights[:, None]


class Target(Settings, abc.ABC):
    """A study's `label`."""

    score: ClassVar[Score]
    stack_methods: ClassVar[dict[str, str]]  # the default first, each with words to put before its members
    control_family: ClassVar[str]  # the simple family that the controls use
    is_diagnosis: ClassVar[bool] = False  # if so, cognitive scores among the inputs are partly circular
    weighs_subjects: ClassVar[bool] = True  # whether a subject's visits share one weight, or each has its own
    pools_folds: ClassVar[bool] = False  # whether metrics take all test folds together, or are their mean
    resamples_in_strata: ClassVar[bool] = True  # not where a stratum's share is itself a result
    labels_word: ClassVar[str] = "labels"
    stratum_word: ClassVar[str] = "group"
    strata_word: ClassVar[str] = "groups"
    value_word: ClassVar[str] = "prediction"

    kind: str
    column: str

    # Labels

    def cohort_columns(self) -> list[str]:
        return [self.column]

    def outcome_columns(self) -> list[str]:
        """Those of `cohort_columns` that are not known at the visit, and so may be no input."""
        return [self.column]

    def clock_columns(self) -> list[str]:
        """The columns from which it reads when each visit was."""
        return []

    def measured_columns(self) -> list[str]:
        """The columns that are read as amounts, in which a code such as 999 would pass for a value."""
        return self.cohort_columns()

    @abc.abstractmethod
    def read(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Each row's label, and the reason why it has none, or ""."""

    @abc.abstractmethod
    def scoring_problem(self, table: Table, is_kept: np.ndarray) -> str:
        """Why no model could be tested on the kept rows, or "" if one could."""

    def selection_problems(self, selection: Selection) -> list[str]:
        """Why the kept rows' labels would mislead, in training or in a test."""
        return []

    def training_problems(self, table: Table, is_kept: np.ndarray, subjects: np.ndarray) -> list[str]:
        """Why nothing sound could be learnt from the kept rows."""
        problem = self.scoring_problem(table, is_kept)
        return [f"label: {problem}"] if problem else []

    @abc.abstractmethod
    def leak(self, cells: np.ndarray, labels: np.ndarray, subjects: np.ndarray, columns: int) -> str:
        """How one of an input's `columns` columns gives the label away, or "" if it does not."""

    def leak_beside_age(self, cells: np.ndarray, ages: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> str:
        """Like `leak`, for a column of numbers together with the age at each visit."""
        return ""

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

    def dealing_groups(self, labels: np.ndarray) -> np.ndarray:
        """The groups that are spread evenly over the folds. They may be finer than the strata."""
        return self.strata(labels)

    # Fitting

    @property
    @abc.abstractmethod
    def outputs(self) -> int:
        """How many values a model gives for a visit."""

    def weights(self, subjects: np.ndarray) -> np.ndarray:
        """How much each visit counts in heads and metrics."""
        return visit_weights(subjects) if self.weighs_subjects else np.ones(len(subjects))

    def training_weights(self, labels: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        return self.weights(subjects)

    @abc.abstractmethod
    def contrasts(self, labels: np.ndarray) -> np.ndarray:
        """(visits, any). A feature is as strong as its squared correlations with these columns."""

    @property
    def network_outputs(self) -> int:
        return self.outputs

    def prior(self, labels: np.ndarray, weights: np.ndarray) -> list[Any]:
        """JSON-like numbers from the training labels alone. A network's outputs are departures from them."""
        return []

    def rescaled_prior(self, prior: list[Any], fitted: Callable[[], tuple[np.ndarray, np.ndarray]]) -> list[Any]:
        """The prior once a network is trained. `fitted` gives its values for some training visits, and their labels."""
        return prior

    @abc.abstractmethod
    def loss(self, outputs: torch.Tensor, labels: torch.Tensor, prior: torch.Tensor, settings: Any) -> torch.Tensor:
        """A network's loss for each sample. `settings` are its training settings."""

    def hits(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Whether each sample's highest output is its label. Only a target that `is_diagnosis` is asked."""
        raise NotImplementedError

    @abc.abstractmethod
    def values_of(self, outputs: torch.Tensor, prior: torch.Tensor) -> torch.Tensor:
        """A network's raw outputs as values."""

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
        """For (draws, visits) labels, the (draws, visits, outputs) values that a linear regression is fitted to."""

    @abc.abstractmethod
    def fit_head(self, method: str, members: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> Head:
        """Fits a head to the members' out-of-fold values. `method` is `CALIBRATE` or one of `stack_methods`."""

    @abc.abstractmethod
    def stored_head(self, fields: Mapping[str, Any]) -> Head: ...

    # Scoring

    @property
    @abc.abstractmethod
    def metric_titles(self) -> dict[str, str]:
        """Every metric that is one number, the score first."""

    @property
    def leading_metrics(self) -> list[str]:
        """Those in the leaderboard. The target's own part of the report shows the rest."""
        return list(self.metric_titles)

    @property
    @abc.abstractmethod
    def brief_metrics(self) -> list[str]:
        """The one or two that stand beside the score in the terminal and for subgroups."""

    @abc.abstractmethod
    def scores(self, labels: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The score under each row of the (draws, visits) `weights`, or NaN if these visits cannot show it."""

    def score_of(self, labels: np.ndarray, values: np.ndarray, subjects: np.ndarray) -> float:
        return float(self.scores(labels, values, self.weights(subjects)[None])[0])

    def can_score(self, labels: np.ndarray) -> bool:
        anything = np.zeros((len(labels), self.outputs))
        return len(labels) > 0 and bool(np.isfinite(self.score_of(labels, anything, np.arange(len(labels)))))

    def subjects_behind_score(self, labels: np.ndarray, subjects: np.ndarray) -> int:
        return len(set(subjects))

    def scores_once_calibrated(self, labels: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The most that `values` could score after a head. A score of ranks stays as it is."""
        return self.scores(labels, values, weights)

    @abc.abstractmethod
    def estimates(self, predictions: Predictions) -> dict[str, Estimate]:
        """Each metric with its 95% interval, from `resampling.resampled`."""

    @property
    def grid_metrics(self) -> list[str]:
        """Those of which the report has a table for each grid."""
        return [self.score.key]

    def requirements(self, estimates: Mapping[str, Estimate]) -> list[Requirement]:
        return []

    def details(self, predictions: Predictions) -> dict[str, Any]:
        """Further results for a study's own models. In metrics.json, each is under `<key>.<model>`."""
        return {}

    def stage_details(self, folds: Sequence[tuple[Predictions, Predictions]]) -> dict[str, Any]:
        """Like `details`, for a model that `has_stages`, from each fold's uncalibrated out-of-fold and test values."""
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

    @property
    def gap_column(self) -> str | None:
        """If there are `gap_columns`, the column in which a table to predict may give its labels."""
        return None

    def gap_columns(self, labels: np.ndarray, values: np.ndarray, decisions: np.ndarray) -> dict[str, np.ndarray]:
        """Results that need the visit's own label, such as how much older a brain looks than it is."""
        return {}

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

    @abc.abstractmethod
    def described(self, labels: np.ndarray) -> str:
        """Sentences for the methods on what was predicted, in a cohort with these labels."""

    @property
    @abc.abstractmethod
    def task(self) -> str:
        """What a model is to do, as in "tell AD from CN"."""

    @abc.abstractmethod
    def in_plain_counts(self, predictions: Predictions, estimates: Mapping[str, Estimate]) -> str:
        """A sentence on how well a model did, which needs no statistics."""

    @property
    @abc.abstractmethod
    def result_meanings(self) -> str:
        """Sentences on the columns of a prediction."""

    @property
    @abc.abstractmethod
    def higher_means(self) -> str:
        """What a rise in the last of its values speaks for."""

    def characteristics(self, labels: np.ndarray) -> dict[str, Cell]:
        """Rows for a table that describes these visits."""
        return {}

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
        """A sentence for the methods on the test folds that could not be scored."""
        return f"In {count} test folds, the labels did not allow any {self.score.title}."

    def report_blocks(self, held_out: HeldOut) -> Iterator[Block]:
        """The tables and figures that only this kind of target has."""
        return iter(())


def sum_by_visit(values: np.ndarray, visit_of_sample: np.ndarray) -> np.ndarray:
    totals = np.zeros((visit_of_sample.max() + 1, values.shape[1]))
    np.add.at(totals, visit_of_sample, values)
    return totals


def label_keys(labels: np.ndarray) -> np.ndarray:
    """One value for each visit, which is equal where the labels are."""
    if labels.ndim == 1:
        return labels
    return np.array([str(row) for row in labels.tolist()], dtype=object)
