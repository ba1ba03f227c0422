"""A label is a time and how it ended, values are the risks at the horizons, and a decision is a risk group."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, PositiveFloat, field_validator

from alzray.basics.errors import InputError, some
from alzray.basics.settings import listed
from alzray.display.blocks import Block
from alzray.display.cells import Cell, mean_cell, share_cell
from alzray.display.words import interval, joined
from alzray.tables.conditions import Condition, meets
from alzray.tables.dates import holds_dates, read_times
from alzray.tables.table import Table
from alzray.targets.classes.leakage import giveaway_auc, recodes_label
from alzray.targets.contract import Head, HeldOut, Requirement, Score, Target
from alzray.targets.near_copies import giveaway_correlation
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import Estimate
from alzray.targets.selection import Selection
from alzray.targets.time_to_event import discrete, metrics
from alzray.targets.time_to_event.follow_up import CENSORED, COMPETING, ENDINGS, EVENT, RiskSets, has_event_by
from alzray.targets.time_to_event.head import NO_GROUP, RISK_GROUPS, RiskHead
from alzray.targets.time_to_event.selection_checks import selection_problems

if TYPE_CHECKING:
    import torch

_FEWEST_SUBJECTS = 5
_JUST_BEFORE, _LEAST_SHARE_TO_REACH = 0.9, 0.1  # of a horizon, and of the visits that are followed so far
_FAR_PAST_THE_HORIZON = 4  # times
_LARGEST_MISCALIBRATION = 2.0  # the mean risk over the incidence, or the reverse


class TimeToEvent(Target):
    score = Score(
        "c_index",
        "C-index",
        chance=0.5,
        perfect=1.0,
        meaning="The C-index is how often, of two people, the one whose event comes first has the higher risk.",
    )
    stack_methods = {
        "logistic": "a logistic regression, weighted for censoring, on the out-of-fold risks of",
        "mean": "the mean of the calibrated risks of",
    }
    control_family = "cox"
    # Those who stay well come back more often. One weight for each subject would thus depend on their future, and
    # would make every risk too high.
    weighs_subjects = False
    resamples_in_strata = False
    value_word = "risk"

    time: str
    since: str | None = None  # when the visit was, if `time` is a date or an age and not counted from the visit
    event: Condition
    censored: Condition
    competing: Condition | None = None
    horizons: Annotated[tuple[PositiveFloat, ...], BeforeValidator(listed)] = Field(min_length=1, max_length=20)

    @field_validator("horizons")
    @classmethod
    def _in_order(cls, horizons: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted({float(f"{horizon:g}") for horizon in horizons}))  # as their names give them

    # Labels

    def cohort_columns(self) -> list[str]:
        return [*self.outcome_columns(), *([self.since] if self.since else [])]

    def outcome_columns(self) -> list[str]:
        return [self.column, self.time]

    def measured_columns(self) -> list[str]:
        return [self.time]

    def clock_columns(self) -> list[str]:
        return [self.since] if self.since else []

    def read(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        cells = table.text(self.column)
        status = self._status(table)
        times = self._times(table)
        reasons = np.full(len(table), "", dtype=object)
        reasons[(times <= 0) & (status == CENSORED)] = "there is no follow-up after this visit"
        reasons[(times <= 0) & (status == EVENT)] = "the visit is on or after the event"
        reasons[(times <= 0) & (status == COMPETING)] = "the visit is on or after the competing event"
        reasons[np.isnan(times)] = f"{self.time} or {self.since} is empty" if self.since else f"{self.time} is empty"
        is_unknown = np.isnan(status)
        reasons[is_unknown] = f"{self.column} is '" + cells[is_unknown] + "', which the label does not list"
        reasons[cells == ""] = f"{self.column} is empty"
        return np.c_[times, status], reasons

    def _status(self, table: Table) -> np.ndarray:
        status = np.full(len(table), np.nan)
        for code, condition in enumerate([self.censored, self.event, self.competing]):
            if condition is None:
                continue
            is_member = meets(table, self.column, condition)
            is_in_two = is_member & np.isfinite(status)
            if is_in_two.any():
                row = is_in_two.argmax()
                both = f"{ENDINGS[int(status[row])]} and {ENDINGS[code]}"
                raise InputError(f"label: '{table.text(self.column)[row]}' is listed under both {both}.")
            status[is_member] = code
        return status

    def _times(self, table: Table) -> np.ndarray:
        if self.since is None:
            return table.numbers(self.time)
        if holds_dates(table, self.time) != holds_dates(table, self.since):
            raise InputError(f"label: {self.time} and {self.since} must both be dates, or both numbers in one unit.")
        return (read_times(table, self.time) - read_times(table, self.since)).round(9)

    def scoring_problem(self, table: Table, is_kept: np.ndarray) -> str:
        labels = self.read(table)[0][is_kept]
        if not (labels[:, 1] == EVENT).any():
            cells = some(sorted(set(table.text(self.column)) - {""}), 12)
            return f"no visit that is left comes before an event. {self.column} has: {cells}."
        last, usual = self.horizons[-1], np.median(labels[labels[:, 1] == EVENT, 0])
        if usual > _FAR_PAST_THE_HORIZON * last and has_event_by(labels, last).sum() < _FEWEST_SUBJECTS:
            return (
                f"its events come after about {usual:.3g}, and hardly any by {last:g}. "
                f"Is {self.time} in another unit than the horizons?"
            )
        return ""

    def training_problems(self, table: Table, is_kept: np.ndarray, subjects: np.ndarray) -> list[str]:
        without_events = super().training_problems(table, is_kept, subjects)
        if without_events:
            return without_events
        labels, subjects = self.read(table)[0][is_kept], subjects[is_kept]
        times = labels[:, 0]
        problems = []
        first, last = self.horizons[0], self.horizons[-1]
        span = f"The follow-up runs from {times.min():.3g} to {times.max():.3g}; horizons are in the same unit."
        if len(set(subjects[times >= last])) < _FEWEST_SUBJECTS:
            problems.append(f"label.horizons: under {_FEWEST_SUBJECTS} subjects are followed up to {last:g}. {span}")
        if len(set(subjects[has_event_by(labels, first)])) < _FEWEST_SUBJECTS:
            problems.append(f"label.horizons: under {_FEWEST_SUBJECTS} subjects have the event by {first:g}. {span}")
        for horizon in self.horizons:
            if 0 < (times >= horizon).sum() < _LEAST_SHARE_TO_REACH * (times >= _JUST_BEFORE * horizon).sum():
                problems.append(
                    f"label.horizons: nearly all follow-up ends just before {horizon:g}, so the few who remain would "
                    "decide the risk. Take an earlier horizon, or round the times to those of the scheduled visits."
                )
        return problems

    def selection_problems(self, selection: Selection) -> list[str]:
        return list(selection_problems(self, selection))

    def leak(self, cells: np.ndarray, labels: np.ndarray, subjects: np.ndarray, columns: int) -> str:
        strata = self.strata(labels)
        if recodes_label(cells, strata, subjects) or giveaway_auc(cells, strata, subjects, columns):
            return "all but tells who had the event"
        alone = giveaway_correlation(cells, labels[:, 0], subjects)
        return "" if alone is None else f"all but gives the time: their correlation is {alone:.3f}"

    def leak_beside_age(self, cells: np.ndarray, ages: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> str:
        together = giveaway_correlation(cells - ages, labels[:, 0], subjects)
        return "" if together is None else f"less the age all but gives the time: their correlation is {together:.3f}"

    def example_labels(self, count: int) -> np.ndarray:
        return np.c_[np.linspace(0.1, 2, count) * self.horizons[-1], np.resize([CENSORED, EVENT], count)]

    # Strata

    @property
    def stratum_names(self) -> tuple[str, ...]:
        return ("no event", "event")

    def strata(self, labels: np.ndarray) -> np.ndarray:
        return (labels[:, 1] == EVENT).astype(int)

    # Fitting

    @property
    def outputs(self) -> int:
        return len(self.horizons)

    def contrasts(self, labels: np.ndarray) -> np.ndarray:
        """Each visit's events less those expected. A feature's product with this is its log-rank statistic."""
        sets = RiskSets.of(labels[:, 0])
        events = 1.0 * (labels[:, 1] == EVENT)
        expected = np.cumsum(sets.ending(events) / sets.at_risk(np.ones(len(labels))))[sets.place]
        return (events - expected)[:, None]

    @property
    def network_outputs(self) -> int:
        return 3 if self.competing else 2

    def prior(self, labels: np.ndarray, weights: np.ndarray) -> list[Any]:
        return discrete.life_table(labels, weights, self.horizons, self.network_outputs)

    def loss(self, outputs: torch.Tensor, labels: torch.Tensor, prior: torch.Tensor, settings: Any) -> torch.Tensor:
        return discrete.losses(outputs, labels, prior)

    def values_of(self, outputs: torch.Tensor, prior: torch.Tensor) -> torch.Tensor:
        return discrete.risks(outputs, prior)

    def severity(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs[:, EVENT] - outputs[:, 0]

    def as_numbers(self, labels: np.ndarray) -> np.ndarray:
        return np.stack([has_event_by(labels, horizon) for horizon in self.horizons], axis=-1)

    def fit_head(self, method: str, members: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> Head:
        return RiskHead.fit(method, members, labels, self.horizons)

    def stored_head(self, fields: Mapping[str, Any]) -> Head:
        return RiskHead(**fields)

    # Scoring

    @property
    def metric_titles(self) -> dict[str, str]:
        return metrics.titles(self.horizons)

    @property
    def leading_metrics(self) -> list[str]:
        return [key for key in self.metric_titles if key.startswith(("c_index", "auc", "brier"))]

    @property
    def brief_metrics(self) -> list[str]:
        return [f"mean_risk_{self.horizons[-1]:g}", f"incidence_{self.horizons[-1]:g}"]

    def scores(self, labels: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return metrics.concordance(labels, values[:, -1], weights)

    def subjects_behind_score(self, labels: np.ndarray, subjects: np.ndarray) -> int:
        return metrics.subjects_behind(labels, subjects)

    def estimates(self, predictions: Predictions) -> dict[str, Estimate]:
        return metrics.estimates(predictions, self.horizons)

    def requirements(self, estimates: Mapping[str, Estimate]) -> list[Requirement]:
        """A model can rank well and still give risks that are far too high or too low."""
        risk, seen = (estimates[key] for key in self.brief_metrics)
        is_met = False
        if risk["value"] is not None and seen["value"] is not None:
            is_near = 1 / _LARGEST_MISCALIBRATION <= seen["value"] / risk["value"] <= _LARGEST_MISCALIBRATION
            is_met = is_near or seen["low"] <= risk["value"] <= seen["high"]
        measure = f"mean risk at {self.horizons[-1]:g}"
        caution = f"Its {measure}, {interval(risk)}, is not shown to match the incidence, {interval(seen)}."
        bar = f"within a factor of {_LARGEST_MISCALIBRATION:g} of the incidence, {interval(seen)}"
        if seen["value"] is None:
            bar = "near the incidence, but nobody was followed for so long"
            caution = f"Its {measure} cannot be checked, since nobody who was tested was followed for so long."
        calibrated = Requirement(
            key="risks_match_incidence",
            is_met=is_met,
            measure=measure,
            estimate=risk,
            bar=bar,
            caution=caution,
        )
        return [calibrated]

    # Files

    def label_columns(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        return {"time": labels[:, 0], "status": np.array(ENDINGS)[labels[:, 1].astype(int)]}

    def value_columns(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self._risk_columns, values.T, strict=True))

    def decision_columns(self, decisions: np.ndarray) -> dict[str, np.ndarray]:
        return {"group": np.where(decisions == NO_GROUP, "", np.array(RISK_GROUPS)[decisions])}

    def read_labels(self, rows: pd.DataFrame) -> np.ndarray:
        return np.c_[rows["time"].to_numpy(dtype=float), pd.Index(ENDINGS).get_indexer(rows["status"])]

    def read_results(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return rows[self._risk_columns].to_numpy(dtype=float), pd.Index(RISK_GROUPS).get_indexer(rows["group"])

    @property
    def _risk_columns(self) -> list[str]:
        return [f"risk_{horizon:g}" for horizon in self.horizons]

    # Words

    def described(self, labels: np.ndarray) -> str:
        censored, events, competing = np.bincount(labels[:, 1].astype(int), minlength=len(ENDINGS))
        time = f"from {self.since} to {self.time}" if self.since else self.time
        horizons = joined([f"{horizon:g}" for horizon in self.horizons])
        return (
            f"We predicted the risk of the event in {self.column} by the horizons {horizons}. The time was '{time}'. "
            f"The follow-up of {events} visits ended in the event, of {competing} in a competing event, and of "
            f"{censored} in censoring."
        )

    @property
    def task(self) -> str:
        horizons = joined([f"{horizon:g}" for horizon in self.horizons])
        return f"predict the risk of the event in {self.column} within {horizons} units of the column '{self.time}'"

    def in_plain_counts(self, predictions: Predictions, estimates: Mapping[str, Estimate]) -> str:
        shares = []
        for group in (RISK_GROUPS.index("high"), RISK_GROUPS.index("low")):
            has_event = has_event_by(predictions.labels[predictions.decisions == group], self.horizons[-1])
            shares.append(f"{has_event.sum() / predictions.repeats:.0f} of {len(has_event) / predictions.repeats:.0f}")
        return (
            f"By {self.horizons[-1]:g}, the event was seen after {shares[0]} visits that it gave a high risk, "
            f"and {shares[1]} with a low risk."
        )

    @property
    def result_meanings(self) -> str:
        return f"{joined(self._risk_columns)}: the chance of the event by then. The group is low, medium or high."

    @property
    def higher_means(self) -> str:
        return "a higher risk"

    def characteristics(self, labels: np.ndarray) -> dict[str, Cell]:
        rows = {"Follow-up, mean (SD)": mean_cell(labels[:, 0])}
        if self.competing:
            rows["Visits before a competing event"] = share_cell(labels[:, 1] == COMPETING)
        return rows

    def rule_in_brief(self, head: Head) -> list[str]:
        assert isinstance(head, RiskHead)
        lower, upper = head.cuts
        return [f"The group is low where {self._risk_columns[-1]} is up to {lower:.3f}, and high above {upper:.3f}."]

    def rule_in_full(self, head: Head) -> list[str]:
        return [
            "Each risk is the chance of the event by that horizon, counted from the visit.",
            *self.rule_in_brief(head),
            "Risks are calibrated to the training cohort, and do not carry over to another incidence.",
        ]

    def rule_in_methods(self) -> list[str]:
        return [
            "Risks were cumulative incidences. The C-index was Harrell's, of the risk at the last horizon, with "
            "competing events as censored. The time-dependent AUC, the Brier score and calibration were weighted by "
            "the inverse Kaplan-Meier chance of remaining uncensored, with competing events among the non-cases."
        ]

    def report_blocks(self, held_out: HeldOut) -> Iterator[Block]:
        from alzray.targets.time_to_event.plots import risk_blocks

        return risk_blocks(self.horizons, held_out)
