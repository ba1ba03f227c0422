"""The metrics of a time to an event. Each takes (draws, visits) weights."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from alzray.targets.predictions import Predictions
from alzray.targets.ranking import binary_auc
from alzray.targets.resampling import Estimate, mean_over_folds, ratio, share_interval, widening
from alzray.targets.time_to_event.follow_up import EVENT, censoring_weights, has_event_by

_EVENTS_AT_ONCE = 256
_AT_A_HORIZON = {
    "auc": "AUC",
    "brier": "Brier score",
    "mean_risk": "Mean risk",
    "incidence": "Incidence",
}


def titles(horizons: Sequence[float]) -> dict[str, str]:
    found = {"c_index": "C-index"}
    for name, title in _AT_A_HORIZON.items():
        found |= {f"{name}_{horizon:g}": f"{title} at {horizon:g}" for horizon in horizons}
    return found


def estimates(predictions: Predictions, horizons: Sequence[float]) -> dict[str, Estimate]:
    """Each metric within each fold, and then averaged."""
    draws = mean_over_folds(predictions, partial(measured, horizons))
    if widening(predictions) > 1:
        # The folds' models are calibrated to these same subjects, so their mean risk is as unsure as the incidence.
        for horizon in horizons:
            seen = draws[f"incidence_{horizon:g}"]
            draws[f"mean_risk_{horizon:g}"] += np.nan_to_num(seen - seen[0])
    found = {}
    for name in titles(horizons):
        ranks = name.startswith(("c_index", "auc"))
        subjects = predictions.subjects_behind_score if ranks else len(set(predictions.subjects))
        found[name] = share_interval(draws[name], subjects, widening(predictions))
    return found


def measured(horizons: Sequence[float], predictions: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
    """At a horizon, the cases have had the event. The others are free of it, or have had a competing one."""
    labels = predictions.labels
    found = {"c_index": concordance(labels, predictions.values[:, -1], weights)}
    by_horizon = zip(horizons, predictions.values.T, censoring_weights(labels, horizons, weights), strict=True)
    for horizon, risks, known in by_horizon:
        is_case = has_event_by(labels, horizon)
        found |= {
            f"auc_{horizon:g}": binary_auc(is_case, risks, known),
            f"brier_{horizon:g}": ratio(known @ (risks - is_case) ** 2, known.sum(axis=1)),
            f"mean_risk_{horizon:g}": ratio(weights @ risks, weights.sum(axis=1) * known.any(axis=1)),
            f"incidence_{horizon:g}": ratio(known @ is_case, known.sum(axis=1)),
        }
    return found


def concordance(labels: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Harrell's C: the chance that an event has a higher risk than a visit which is known to outlast it.

    A competing event ends the follow-up as censoring does. A tie in risk counts as half.
    """
    is_event = labels[:, 1] == EVENT
    # In this order, an event is outlasted by all from its `first_later` on.
    stages = 2 * np.unique(labels[:, 0], return_inverse=True)[1] + ~is_event
    order = np.argsort(stages, kind="stable")
    stages, risks, weights = stages[order], risks[order], weights[:, order]
    events = np.flatnonzero(is_event[order])
    first_later = np.searchsorted(stages, stages[events], side="right")
    weight_from = np.c_[weights[:, ::-1].cumsum(axis=1)[:, ::-1], np.zeros(len(weights))]
    pairs = (weights[:, events] * weight_from[:, first_later]).sum(axis=1)

    wins_less_losses = np.zeros(len(weights))
    for start in range(0, len(events), _EVENTS_AT_ONCE):
        own = events[start : start + _EVENTS_AT_ONCE]
        later = slice(first_later[start], None)
        signs = np.sign(risks[own] - risks[later, None]) * (stages[later, None] > stages[own])
        wins_less_losses += (weights[:, later] @ signs * weights[:, own]).sum(axis=1)
    return 0.5 + ratio(wins_less_losses, pairs) / 2


def subjects_behind(labels: np.ndarray, subjects: np.ndarray) -> int:
    """The most subjects that a ranking can rest on."""
    with_event = len(set(subjects[labels[:, 1] == EVENT]))
    return min(len(set(subjects)), 3 * max(with_event, 1))
