"""Labels are positions among the classes, values are probabilities, and a decision is the class that is called."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from alzray.basics.errors import InputError, some
from alzray.basics.settings import listed
from alzray.display.blocks import Block
from alzray.display.words import interval, joined
from alzray.tables.conditions import Condition, meets
from alzray.tables.table import Table
from alzray.tables.writing import unescaped
from alzray.targets.classes import leakage, metrics
from alzray.targets.classes.head import NO_CLASS, ClassHead
from alzray.targets.classes.stages import Stage, calibrated_alone, first_stage, second_stage
from alzray.targets.contract import Head, HeldOut, Requirement, Score, Target, sum_by_visit
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import Estimate
from alzray.targets.weights import balanced_weights

if TYPE_CHECKING:
    import torch


class Classes(Target):
    score = Score(
        "auc",
        "AUC",
        chance=0.5,
        perfect=1.0,
        meaning="The AUC is how often a model ranks a member of a class above someone who is not.",
    )
    stack_methods = {
        "logistic": "a logistic regression on the out-of-fold log-odds of",
        "soft_vote": "the mean of the calibrated probabilities of",
        "hard_vote": "a majority vote of",
    }
    control_family = "logistic"
    is_diagnosis = True
    labels_word = "classes"
    stratum_word = "class"
    strata_word = "classes"
    value_word = "probability"

    kind: str = Field("classes", exclude=True)  # it is the default, so stored studies and models do not name it
    classes: dict[str, Condition] = Field(min_length=2)  # the mildest first

    @field_validator("classes", mode="before")
    @classmethod
    def _named_by_their_values(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {str(name): condition for name, condition in given.items()}
        return {str(value): value for value in listed(given)}

    @classmethod
    def named(cls, names: Iterable[object]) -> Self:
        """Classes that are known only by their names."""
        return cls.parse({"column": "label", "classes": list(names)})

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.classes)

    # Labels

    def measured_columns(self) -> list[str]:
        has_range = any(condition.is_range for condition in self.classes.values())
        return [self.column] if has_range else []

    def read(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        cells = table.text(self.column)
        is_member = np.array([meets(table, self.column, condition) for condition in self.classes.values()])
        is_in_two = is_member.sum(axis=0) > 1
        if is_in_two.any():
            row = is_in_two.argmax()
            both = " and ".join(np.array(self.names)[is_member[:, row]])
            raise InputError(
                f"label.classes: '{cells[row]}' belongs to both {both}. Decimals are written with a point: 0.5."
            )
        labels = np.where(is_member.any(axis=0), is_member.argmax(axis=0), NO_CLASS)
        reasons = np.where(labels == NO_CLASS, f"{self.column} is '" + cells + "', which is in no class", "")
        reasons[cells == ""] = f"{self.column} is empty"
        return labels, reasons

    def scoring_problem(self, table: Table, is_kept: np.ndarray) -> str:
        if len(set(self.read(table)[0][is_kept])) >= 2:
            return ""
        return f"fewer than two classes are left in it. Its {self.column} has: {_listed(table.text(self.column))}."

    def training_problems(self, table: Table, is_kept: np.ndarray, subjects: np.ndarray) -> list[str]:
        labels = self.read(table)[0][is_kept]
        cells = _listed(table.text(self.column))
        empty = [name for label, name in enumerate(self.names) if label not in labels]
        return [f"label.classes.{name}: no row is left in it. {self.column} has: {cells}." for name in empty]

    def leak(self, cells: np.ndarray, labels: np.ndarray, subjects: np.ndarray, columns: int) -> str:
        if leakage.recodes_label(cells, labels, subjects):
            return "is a recoding of the label: each of its values has one class"
        alone = leakage.giveaway_auc(cells, labels, subjects, columns)
        return "" if alone is None else f"all but gives the label: alone, it has AUC {alone:.3f}"

    # Strata

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return self.names

    def example_labels(self, count: int) -> np.ndarray:
        return np.arange(count) % len(self.names)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return labels

    # Fitting

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def training_weights(self, labels: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        return balanced_weights(labels, subjects)

    def contrasts(self, labels: np.ndarray) -> np.ndarray:
        """These put features in the order of their F statistics."""
        is_member = labels[:, None] == np.unique(labels)
        return is_member / np.sqrt(is_member.sum(axis=0))

    def loss(self, outputs: torch.Tensor, labels: torch.Tensor, prior: torch.Tensor, settings: Any) -> torch.Tensor:
        from torch.nn.functional import cross_entropy

        labels = labels.long()
        losses = cross_entropy(outputs, labels, reduction="none", label_smoothing=settings.label_smoothing)
        if settings.focal_weight:
            surprise = cross_entropy(outputs, labels, reduction="none")
            doubt = 1 - (-surprise).exp()
            losses = losses + settings.focal_weight * doubt**settings.focal_gamma * surprise
        return losses

    def hits(self, outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return outputs.argmax(dim=1) == labels

    def values_of(self, outputs: torch.Tensor, prior: torch.Tensor) -> torch.Tensor:
        return outputs.softmax(dim=1)

    def severity(self, outputs: torch.Tensor) -> torch.Tensor:
        """The log-odds of the last class against the first."""
        return outputs[:, -1] - outputs[:, 0]

    def pooled(self, values: np.ndarray, visit_of_sample: np.ndarray) -> np.ndarray:
        totals = sum_by_visit(values, visit_of_sample)
        return totals / totals.sum(axis=1, keepdims=True)

    def distances(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """What one class loses, others gain, so each change is counted twice in the sum."""
        return np.abs(first - second).sum(axis=1) / 2

    def as_numbers(self, labels: np.ndarray) -> np.ndarray:
        return labels[..., None] == np.arange(self.outputs)

    def fit_head(self, method: str, members: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> Head:
        return ClassHead.fit(method, members, labels, subjects)

    def stored_head(self, fields: Mapping[str, Any]) -> Head:
        return ClassHead(**fields)

    # Scoring

    @property
    def metric_titles(self) -> dict[str, str]:
        return metrics.TITLES | metrics.PROBABILITY_TITLES

    @property
    def leading_metrics(self) -> list[str]:
        return list(metrics.TITLES)

    @property
    def brief_metrics(self) -> list[str]:
        return ["sensitivity", "specificity"]

    @property
    def grid_metrics(self) -> list[str]:
        return ["auc", "accuracy"]

    def scores(self, labels: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return metrics.weighted_auc(labels, values, weights)

    def subjects_behind_score(self, labels: np.ndarray, subjects: np.ndarray) -> int:
        return metrics.subjects_behind_auc(labels, subjects)

    def estimates(self, predictions: Predictions) -> dict[str, Estimate]:
        return metrics.estimates(predictions)

    def requirements(self, estimates: Mapping[str, Estimate]) -> list[Requirement]:
        accuracy = estimates["balanced_accuracy"]
        chance = accuracy.get("chance", 1 / len(self.classes))
        caution = f"At its threshold, its calls are not shown to beat chance: balanced accuracy {interval(accuracy)}."
        calls = Requirement(
            key="calls_beat_chance",
            is_met=metrics.calls_beat_chance(accuracy, chance),
            measure="balanced accuracy at its own threshold",
            estimate=accuracy,
            bar=f"clearly above chance, {chance:.2f}",
            caution=caution,
        )
        return [calls]

    def details(self, predictions: Predictions) -> dict[str, Any]:
        found = {"per_class": dict(zip(self.names, metrics.estimates_per_class(predictions), strict=True))}
        if len(self.classes) > 2:
            found["stages"] = _estimates_by_stage({name: stage(predictions) for name, stage in self._stages().items()})
        return found

    def stage_details(self, folds: Sequence[tuple[Predictions, Predictions]]) -> dict[str, Any]:
        if len(self.classes) == 2:
            return {}
        alone = {name: calibrated_alone(stage, folds) for name, stage in self._stages().items()}
        return {"stages": _estimates_by_stage(alone)}

    def _stages(self) -> dict[str, Stage]:
        return {
            "stage1": partial(first_stage, target=self.named(range(2))),
            "stage2": partial(second_stage, target=self.named(self.names[1:])),
        }

    # Files

    def summary(self) -> dict[str, Any]:
        return {"classes": list(self.names)}

    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": np.array(self.names)[labels]}

    def value_columns(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {f"p_{name}": column for name, column in zip(self.names, values.T, strict=True)}

    def decision_columns(self, decisions: np.ndarray) -> dict[str, np.ndarray]:
        return {"predicted": np.where(decisions == NO_CLASS, "", np.array(self.names)[decisions])}

    def head_columns(self, head: Head) -> dict[str, float]:
        thresholds = _thresholds(head)
        if len(self.classes) == 2:
            return {"threshold": thresholds[1]}
        return {f"threshold_{name}": value for name, value in zip(self.names, thresholds, strict=True)}

    def read_labels(self, rows: pd.DataFrame) -> np.ndarray:
        return self._positions(rows["label"])

    def read_results(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        probabilities = rows[[f"p_{name}" for name in self.names]].to_numpy(dtype=float)
        return probabilities, self._positions(rows["predicted"])

    def _positions(self, cells: Iterable[str]) -> np.ndarray:
        return pd.Index(self.names).get_indexer(unescaped(cells))

    # Words

    def described(self, labels: np.ndarray) -> str:
        counts = np.bincount(labels, minlength=len(self.names))
        visits = joined([f"{count} {name}" for count, name in zip(counts, self.names, strict=True)])
        rules = [f"{name} was {own.in_words()}" for name, own in self.classes.items() if own.values != (name,)]
        defined = f", in which {joined(rules)}" if rules else ""
        return f"The class came from the column {self.column}{defined}. The visits were {visits}."

    @property
    def task(self) -> str:
        names = [
            name if own.values == (name,) else f"{name} ({self.column} {own.in_words()})"
            for name, own in self.classes.items()
        ]
        return f"tell {names[1]} from {names[0]}" if len(names) == 2 else f"tell {joined(names)} apart"

    def in_plain_counts(self, predictions: Predictions, estimates: Mapping[str, Estimate]) -> str:
        matrix = np.array(estimates["confusion_matrix"]["value"])
        shares = [f"{matrix[at, at]:.0f} of {matrix[at].sum():.0f} {name}" for at, name in enumerate(self.names)]
        return f"It was right for {joined(shares[::-1])} {predictions.unit}s."

    @property
    def result_meanings(self) -> str:
        return f"{joined([f'p_{name}' for name in self.names])} are probabilities, and predicted is the class called."

    @property
    def higher_means(self) -> str:
        return f"{self.names[-1]} against {self.names[0]}"

    def rule_in_brief(self, head: Head) -> list[str]:
        if len(self.classes) == 2:
            return [f"{self.names[1]} is called when p_{self.names[1]} is above {_thresholds(head)[1]:.3f}."]
        return ["The class is called whose probability is highest relative to its threshold."]

    def rule_in_full(self, head: Head) -> list[str]:
        assert isinstance(head, ClassHead)
        if head.method == "hard_vote":
            return ["It calls the class with most votes. Its probabilities are shares of votes, and not calibrated."]
        shares = ", ".join(f"{name} {share:.3f}" for name, share in zip(self.names, _thresholds(head), strict=True))
        return [
            f"It calls the class whose probability is highest relative to: {shares}.",
            "Probabilities are calibrated to the training cohort, and do not carry over to another prevalence.",
        ]

    def rule_in_methods(self) -> list[str]:
        return [
            "Classes weighed equally in every fit that takes weights, and calibration then restored their shares.",
            "A class was called when its probability most exceeded its share of the training subjects.",
        ]

    def unscored_folds(self, count: int) -> str:
        return f"{count} test folds had one class, and count only towards accuracy and that class's rate."

    def report_blocks(self, held_out: HeldOut) -> Iterator[Block]:
        from alzray.targets.classes.curves import curve_blocks
        from alzray.targets.classes.tables import table_blocks

        yield from table_blocks(self.names, held_out)
        yield from curve_blocks(self.names, held_out)


def _estimates_by_stage(stages: Mapping[str, Predictions]) -> dict[str, Any]:
    return {name: metrics.estimates(own) for name, own in stages.items() if len(own)}


def _thresholds(head: Head) -> list[float]:
    assert isinstance(head, ClassHead)
    return list(head.thresholds.tolist())


def _listed(cells: np.ndarray) -> str:
    return some(sorted(set(cells) - {""}), 12)
