"""A cohort in a few rows of text, which a model may store: each holds for several subjects."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from alzray.cohort.anonymity import is_shared, medians, shared_levels
from alzray.targets.contract import Target

_MOST_LEVELS = 12


def characteristics(
    target: Target, labels: np.ndarray, subjects: np.ndarray, columns: Mapping[str, np.ndarray]
) -> dict[str, str]:
    rows = {"Subjects": str(len(set(subjects))), "Visits": str(len(subjects))}
    if len(target.stratum_names) > 1:
        strata = target.strata(labels)
        rows |= {f"Visits: {name}": _share(strata == at) for at, name in enumerate(target.stratum_names)}
    rows |= {title: str(cell) for title, cell in target.characteristics(labels).items()}
    for column, values in columns.items():
        if values.dtype == object:
            rows |= {
                f"{column}: {level}": _share(values == level)
                for level in shared_levels(values, subjects)[:_MOST_LEVELS]
            }
        elif is_shared(values[:, None], medians(values[:, None]), subjects)[0]:
            rows[mean_title(column)] = mean_and_spread(np.nanmean(values), np.nanstd(values))
    return rows


def mean_title(column: str) -> str:
    return f"{column}, mean (SD)"


def mean_and_spread(mean: float, spread: float) -> str:
    return f"{mean:.4g} ({spread:.3g})"


def _share(is_counted: np.ndarray) -> str:
    return f"{is_counted.sum()} ({is_counted.mean():.0%})"
