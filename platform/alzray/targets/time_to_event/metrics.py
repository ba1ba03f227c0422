"""The metrics of a time to an event. Each takes (draws, visits) weights."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from alzray.targets.predictions import Predictions
from alzray.targets.ranking import binary_auc, running_totals, wins_less_losses
from alzray.targets.resampling import Estimate, mean_over_folds, ratio, share_interval, widening
from alzray.targets.time_to_event.follow_up import EVENT, censoring_weights, follow_up_stages, has_event_by

_MOST_VISITS_PAIRED_DIRECTLY = 400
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
    if np.isnan(risks).any():  # a sort would take it for the highest
        return np.full(len(weights), np.nan)
    stages = follow_up_stages(labels, ends_first=labels[:, 1] == EVENT)
    order = np.argsort(stages, kind="stable")
    stages, risks, weights = stages[order], risks[order], weights.take(order, axis=1)
    events = np.flatnonzero(stages % 2 == 0)
    before = running_totals(weights)
    outlasting = before[:, -1:] - before.take(np.searchsorted(stages, stages[events], side="right"), axis=1)
    pairs = np.vecdot(weights.take(events, axis=1), outlasting)
    return 0.5 + ratio(_wins_less_losses_of_events(stages, risks, weights), pairs) / 2


def _wins_less_losses_of_events(stages: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each event against the visits of later stages. `stages` is sorted, and even for an event."""
    events = np.flatnonzero(stages % 2 == 0)
    if not len(events) or stages[0] == stages[-1]:
        return np.zeros(len(weights))
    if len(stages) <= _MOST_VISITS_PAIRED_DIRECTLY:
        signs = np.sign(risks[events] - risks[:, None]) * (stages[:, None] > stages[events])
        return np.vecdot(weights @ signs, weights.take(events, axis=1))
    # All of the later half outlast the events of the earlier one, so those pairs need only a sort.
    first_later_stage = max(stages[len(stages) // 2], stages[0] + 1)
    middle = np.searchsorted(stages, first_later_stage)
    total = wins_less_losses(events[events < middle], np.arange(middle, len(stages)), risks, weights)
    for half in (slice(middle), slice(middle, None)):
        total += _wins_less_losses_of_events(stages[half], risks[half], weights[:, half])
    return total


def subjects_behind(labels: np.ndarray, subjects: np.ndarray) -> int:
    """The most subjects that a ranking can rest on."""
    with_event = len(set(subjects[labels[:, 1] == EVENT]))
    return min(len(set(subjects)), 3 * max(with_event, 1))
