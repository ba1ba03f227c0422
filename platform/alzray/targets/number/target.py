"""Labels are numbers, a value is the predicted number, and a decision is its prediction interval."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from alzray.basics.errors import InputError
from alzray.display.blocks import Block
from alzray.display.cells import Cell, mean_cell
from alzray.display.words import interval
from alzray.tables.table import Table, normal_name
from alzray.targets.contract import Head, HeldOut, Requirement, Score, Target
from alzray.targets.near_copies import giveaway_correlation
from alzray.targets.number import metrics
from alzray.targets.number.head import COVERAGE, NumberHead
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import Estimate

if TYPE_CHECKING:
    import torch

_AGE = re.compile(r"(?<![a-z])age(?![a-z])")
_LEAST_SPREAD = 1e-3  # of the labels'; stretching less would magnify rounding errors
_DEALING_QUANTILES = (0.2, 0.4, 0.6, 0.8)


class Number(Target):
    score = Score(
        "r2",
        "R²",
        chance=0.0,
        perfect=1.0,
        meaning="R² is the share of the variance that a model explains.",
        only_ranks=False,
    )
    stack_methods = {
        "linear": "a linear regression on the out-of-fold predictions of",
        "mean": "the mean of the calibrated predictions of",
    }
    control_family = "ridge"
    pools_folds = True  # within a small site whose labels hardly vary, R² can have any negative size

    min: float | None = None  # the ends of the scale, within which predictions are kept
    max: float | None = None
    gap: bool | None = None  # by default, only for an age

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("`min` must be under `max`.")
        return self

    # Labels

    def read(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        labels = table.numbers(self.column)
        is_outside = np.isfinite(labels) & (np.clip(labels, self.min, self.max) != labels)
        if is_outside.any():
            row = is_outside.argmax()
            raise InputError(
                f"{table.places[row]}: {self.column} is {labels[row]:g}, outside the label's `min` and `max`. "
                "Correct it or, if it stands for a missing value, list it under `missing`."
            )
        return labels, np.where(np.isnan(labels), f"{self.column} is empty", "")

    def scoring_problem(self, table: Table, is_kept: np.ndarray) -> str:
        if len(set(table.numbers(self.column)[is_kept])) >= 2:
            return ""
        return f"in the rows that are left, {self.column} has under two different numbers."

    def leak(self, cells: np.ndarray, labels: np.ndarray, subjects: np.ndarray, columns: int) -> str:
        alone = giveaway_correlation(cells, labels, subjects)
        return "" if alone is None else f"all but gives the label: their correlation is {alone:.3f}"

    def example_labels(self, count: int) -> np.ndarray:
        return np.resize([-1.0, 0.0, 1.5], count)

    # Strata

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return ("all",)

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros(len(labels), dtype=int)

    def dealing_groups(self, labels: np.ndarray) -> np.ndarray:
        return np.searchsorted(np.quantile(labels, _DEALING_QUANTILES), labels)

    # Fitting

    @property
    def outputs(self) -> int:
        return 1

    def contrasts(self, labels: np.ndarray) -> np.ndarray:
        return labels[:, None]

    def prior(self, labels: np.ndarray, weights: np.ndarray) -> list[Any]:
        """The mean and the spread, so that no setting of a model depends on the label's unit."""
        mean = float(np.average(labels, weights=weights))
        spread = float(np.sqrt(np.average((labels - mean) ** 2, weights=weights)))
        return [mean, spread or 1.0]

    def rescaled_prior(self, prior: list[Any], fitted: Callable[[], tuple[np.ndarray, np.ndarray]]) -> list[Any]:
        """Gives its predictions the mean and the slope of a regression on the training labels.

        A network's outputs spread out as it trains, and a refit takes more steps than the fits that calibrate it.
        """
        mean, spread = prior
        values, labels = fitted()
        outputs = (values[:, 0] - mean) / spread
        covariance = np.cov(outputs, labels, bias=True)
        if not covariance[0, 1] > 0 or outputs.std() < _LEAST_SPREAD:  # it has learnt nothing to stretch
            return prior
        slope = float(covariance[0, 1] / covariance[0, 0])
        return [float(labels.mean() - slope * outputs.mean()), slope]

    def loss(self, outputs: torch.Tensor, labels: torch.Tensor, prior: torch.Tensor, settings: Any) -> torch.Tensor:
        """Huber's, so that no one sample's gradient swamps a small batch."""
        from torch.nn.functional import huber_loss

        mean, spread = prior
        return huber_loss(outputs[:, 0], ((labels - mean) / spread).float(), reduction="none")

    def values_of(self, outputs: torch.Tensor, prior: torch.Tensor) -> torch.Tensor:
        mean, spread = prior
        return mean + spread * outputs

    def as_numbers(self, labels: np.ndarray) -> np.ndarray:
        return labels[..., None]

    def fit_head(self, method: str, members: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> Head:
        return NumberHead.fit(method, members, labels, self.weights(subjects), [self.min, self.max])

    def stored_head(self, fields: Mapping[str, Any]) -> Head:
        return NumberHead(**fields)

    # Scoring

    @property
    def metric_titles(self) -> dict[str, str]:
        return metrics.TITLES

    @property
    def brief_metrics(self) -> list[str]:
        return ["mae", "coverage"]

    def scores(self, labels: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return metrics.explained_share(labels, values[:, 0], weights)

    def scores_once_calibrated(self, labels: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """A head flattens what has learnt only noise, so its R² is near 0 where the bare model's is far below."""
        return np.maximum(np.nan_to_num(metrics.correlation(labels, values[:, 0], weights)), 0) ** 2

    def estimates(self, predictions: Predictions) -> dict[str, Estimate]:
        return metrics.estimates(predictions)

    def requirements(self, estimates: Mapping[str, Estimate]) -> list[Requirement]:
        score = estimates["r2"]
        beats_mean = Requirement(
            key="beats_the_mean",
            is_met=score["low"] is not None and score["low"] > 0,
            measure="R²",
            estimate=score,
            bar="clearly above 0, which is what the mean gives",
            caution=f"It is not shown to beat guessing the mean {self.column}: R² {interval(score)}.",
        )
        return [beats_mean]

    # Files

    def summary(self) -> dict[str, Any]:
        return {"target": self.model_dump(mode="json", include={"kind", "column"})}

    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"label": labels}

    def value_columns(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {"predicted": values[:, 0]}

    def decision_columns(self, decisions: np.ndarray) -> dict[str, np.ndarray]:
        return {"low": decisions[:, 0], "high": decisions[:, 1]}

    @property
    def gap_column(self) -> str | None:
        has_gap = bool(_AGE.search(normal_name(self.column))) if self.gap is None else self.gap
        return self.column if has_gap else None

    def gap_columns(self, labels: np.ndarray, values: np.ndarray, decisions: np.ndarray) -> dict[str, np.ndarray]:
        """The prediction less the usual one for that label, which removes the regression to the mean."""
        if not self.gap_column:
            return {}
        intercept, slope = decisions[:, 2:].T
        return {"gap": values[:, 0] - (intercept + slope * labels)}

    def read_labels(self, rows: pd.DataFrame) -> np.ndarray:
        return rows["label"].to_numpy(dtype=float)

    def read_results(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        columns = rows.reindex(columns=["predicted", "low", "high", "gap"]).to_numpy(dtype=float)
        predicted, low, high, gap = columns.T
        flat_trend = [predicted - gap, np.zeros(len(rows))]  # it gives each visit the same gap again
        return predicted[:, None], np.column_stack([low, high, *flat_trend])

    # Words

    def described(self, labels: np.ndarray) -> str:
        return f"The number to predict was {self.column}, with a mean of {labels.mean():.4g} (SD {labels.std():.3g})."

    @property
    def task(self) -> str:
        return f"predict {self.column}"

    def in_plain_counts(self, predictions: Predictions, estimates: Mapping[str, Estimate]) -> str:
        labels, weights = predictions.labels, predictions.weights
        guessing = np.average(np.abs(labels - np.average(labels, weights=weights)), weights=weights)
        return f"It was off by {estimates['mae']['value']:.3g} on average, where the mean is off by {guessing:.3g}."

    @property
    def result_meanings(self) -> str:
        return f"predicted is the {self.column}, and low to high its {COVERAGE:.0%} prediction interval."

    @property
    def higher_means(self) -> str:
        return f"a higher {self.column}"

    def characteristics(self, labels: np.ndarray) -> dict[str, Cell]:
        return {f"{self.column}, mean (SD)": mean_cell(labels)}

    def rule_in_brief(self, head: Head) -> list[str]:
        return [f"From low to high is a {COVERAGE:.0%} prediction interval for {self.column}."]

    def rule_in_full(self, head: Head) -> list[str]:
        assert isinstance(head, NumberHead)
        return [
            f"Its prediction interval reaches {head.margin:.3g} to either side.",
            f"That holds {COVERAGE:.0%} of people like those it was trained on, and fewer of those at the extremes.",
        ]

    def rule_in_methods(self) -> list[str]:
        rules = [f"Prediction intervals at {COVERAGE:.0%} were the conformal quantile of the out-of-fold errors."]
        if self.gap_column:
            rules.append(f"The gap was corrected by a regression of the out-of-fold predictions on {self.column}.")
        return rules

    def report_blocks(self, held_out: HeldOut) -> Iterator[Block]:
        from alzray.targets.number.plots import plot_blocks

        return plot_blocks(self.column, held_out)
