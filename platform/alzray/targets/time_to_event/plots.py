"""The report's tables and plots of held-out risks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from alzray.display.blocks import Block
from alzray.display.cells import estimate_cell
from alzray.display.drawing import panels
from alzray.targets.contract import HeldOut
from alzray.targets.decision_curve import Outcomes, decision_block
from alzray.targets.predictions import Predictions
from alzray.targets.time_to_event.follow_up import censoring_weights, has_event_by, incidence
from alzray.targets.time_to_event.head import RISK_GROUPS

_MOST_MODELS = 8
_EVENTS_PER_POINT = 20
_CURVE_POINTS = 200


def risk_blocks(horizons: Sequence[float], held_out: HeldOut) -> Iterator[Block]:
    shown = dict(list(held_out.predictions.items())[:_MOST_MODELS])
    yield _risks_against_incidence(horizons, held_out)
    yield _curves_by_group(shown)
    yield _groups(horizons[-1], shown)
    yield _calibration(horizons, shown)
    outcomes = {name: _outcomes(own, horizons[-1]) for name, own in shown.items()}
    if all(own.shares.any() for own in outcomes.values()):
        yield decision_block(outcomes, f"the event by {horizons[-1]:g}")


def _risks_against_incidence(horizons: Sequence[float], held_out: HeldOut) -> Block:
    rows = []
    for name in held_out.predictions:
        own = held_out.metrics["models"][name]
        for horizon in horizons:
            rows.append(
                [
                    name,
                    f"{horizon:g}",
                    *(estimate_cell(own[f"{key}_{horizon:g}"]) for key in ("mean_risk", "incidence")),
                ]
            )
    note = "The incidence allows for censoring and for competing events. Sound risks have it as their mean."
    return Block(
        "Risks and incidence", pd.DataFrame(rows, columns=["Model", "Horizon", "Mean risk", "Incidence"]), note
    )


def _curves_by_group(models: Mapping[str, Predictions]) -> Block:
    figure, axes = panels(len(models), columns=3, width=3.7, height=3.2)
    for plot, (name, own) in zip(axes, models.items(), strict=True):
        for group in np.unique(own.decisions):
            labels = own.labels[own.decisions == group]
            times = np.linspace(0, np.quantile(labels[:, 0], 0.95), _CURVE_POINTS)  # the last few say little
            plot.plot(times, incidence(labels, times), drawstyle="steps-post", label=f"{RISK_GROUPS[group]} risk")
        plot.set(title=name, xlabel="Time from the visit", ylabel="Share with the event")
        plot.legend(loc="upper left")
    note = "Aalen-Johansen curves of held-out visits. The groups' limits are the thirds of the training visits' risks."
    return Block("Incidence by risk group", figure, note)


def _groups(horizon: float, models: Mapping[str, Predictions]) -> Block:
    rows = []
    for name, own in models.items():
        for group in np.unique(own.decisions):
            part = own.where(own.decisions == group)
            counts = [round(count / own.repeats) for count in (len(part), has_event_by(part.labels, horizon).sum())]
            risks = f"{part.values[:, -1].mean():.3f}", _incidence_in_words(part.labels, horizon)
            rows.append([name, RISK_GROUPS[group], *counts, *risks])
    at_horizon = [f"Events by {horizon:g}", f"Mean risk at {horizon:g}", f"Incidence at {horizon:g}"]
    return Block("Risk groups", pd.DataFrame(rows, columns=["Model", "Group", "Visits", *at_horizon]))


def _incidence_in_words(labels: np.ndarray, horizon: float) -> str:
    if not _can_show(labels, horizon):
        return "not followed so long"
    return f"{incidence(labels, np.array([horizon]))[0]:.3f}"


def _can_show(labels: np.ndarray, horizon: float) -> bool:
    return bool(censoring_weights(labels, [horizon], np.ones(len(labels)))[0].any())


def _calibration(horizons: Sequence[float], models: Mapping[str, Predictions]) -> Block:
    figure, axes = panels(len(horizons), columns=3, width=3.7, height=3.3)
    for position, (plot, horizon) in enumerate(zip(axes, horizons, strict=True)):
        for name, own in models.items():
            plot.plot(*_calibration_curve(own, position, horizon), marker=".", label=f" {name}")
        top = max(plot.get_xlim()[1], plot.get_ylim()[1])
        plot.plot([0, top], [0, top], color="grey", linestyle=":")
        plot.set(title=f"At {horizon:g}", xlabel="Predicted risk", ylabel="Incidence")
    axes[0].legend(loc="upper left")
    return Block("Calibration", figure, "Held-out visits of all folds, in groups of about equal size by their risk.")


def _calibration_curve(own: Predictions, position: int, horizon: float) -> tuple[list[float], list[float]]:
    risks = own.values[:, position]
    points = int(np.clip(has_event_by(own.labels, horizon).sum() // _EVENTS_PER_POINT, 2, 10))
    group_of = np.searchsorted(np.quantile(risks, np.linspace(0, 1, points + 1)[1:-1]), risks)
    predicted, observed = [], []
    for group in np.unique(group_of):
        labels = own.labels[group_of == group]
        if _can_show(labels, horizon):
            predicted.append(risks[group_of == group].mean())
            observed.append(incidence(labels, np.array([horizon]))[0])
    return predicted, observed


def _outcomes(own: Predictions, horizon: float) -> Outcomes:
    (known,) = censoring_weights(own.labels, [horizon], own.weights)
    return Outcomes(own.values[:, -1], has_event_by(own.labels, horizon), known / own.weights.sum())
