"""The features in which a person lies furthest from the training controls."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from alzray.cohort.visits import Visits
from alzray.models.contract import Model

ABNORMAL = "most_abnormal"
_MOST_NAMED = 5
_LEAST_SD = 2.0
_UNKNOWN = "unknown"  # as when the age is missing


def most_abnormal(models: Sequence[Model], visits: Visits, is_wanted: np.ndarray) -> list[str]:
    """For each visit, such as "left_hippocampus_per_icv -3.1 SD; ...". It is "" if nothing lies far from the norm."""
    by_visit: list[dict[str, float]] = [{} for _ in range(len(visits))]
    is_known = np.zeros(len(visits), dtype=bool)
    for model in models:
        rows = np.flatnonzero(is_wanted & model.usable(visits, model.recipe.inputs))
        if not (model.recipe.norm_inputs and len(rows)):
            continue
        for name, deviations in model.deviations(visits.take(rows, model.recipe.reads)).items():
            is_known[rows] |= np.isfinite(deviations)
            for position in np.flatnonzero(np.abs(deviations) >= _LEAST_SD):
                by_visit[rows[position]].setdefault(name, float(deviations[position]))
    is_unknown = is_wanted & ~is_known
    return [_UNKNOWN if unknown else _in_words(own) for own, unknown in zip(by_visit, is_unknown, strict=True)]


def _in_words(deviations: dict[str, float]) -> str:
    furthest_first = sorted(deviations, key=lambda name: -abs(deviations[name]))
    return "; ".join(f"{name} {deviations[name]:+.1f} SD" for name in furthest_first[:_MOST_NAMED])
