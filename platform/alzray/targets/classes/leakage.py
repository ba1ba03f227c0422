"""Input columns that give the class away."""

from __future__ import annotations

import numpy as np
import pandas as pd

from alzray.targets.classes.metrics import positive_classes
from alzray.targets.ranking import binary_auc
from alzray.targets.weights import visit_weights

_CHANCE_OF_FALSE_ALARM = 1e-6
_NEAR_COPY_AUC = 0.99  # the best real markers reach about 0.98 alone
_NEAR_COPY_AUC_OF_LEVELS = 0.95  # a few levels, as in a diagnosis made earlier, tie, and so reach less
_MOST_LEVELS = 10
_LEAST_SUBJECTS_IN_LEVEL = 3  # a rarer level would only be learnt by heart


def recodes_label(values: np.ndarray, labels: np.ndarray, subjects: np.ndarray) -> bool:
    """Whether each of a column's few values belongs to one class, beyond what chance would bring."""
    levels = len(pd.unique(values))
    if not 2 <= levels <= _MOST_LEVELS:
        return False
    visits = pd.DataFrame({"value": values, "label": labels, "subject": subjects}).drop_duplicates()
    if visits.groupby("value")["label"].nunique().max() > 1:
        return False
    commonest_share = visits["label"].value_counts(normalize=True).max()
    return bool(commonest_share ** (visits["subject"].nunique() - levels) < _CHANCE_OF_FALSE_ALARM)


def giveaway_auc(values: np.ndarray, labels: np.ndarray, subjects: np.ndarray, columns: int) -> float | None:
    """The AUC with which one column alone tells a class from the rest, if that all but gives the label.

    It is one of `columns`, so in a small cohort it must also be too good for the luckiest of them.
    """
    from scipy.special import ndtr

    classes = np.unique(labels)
    if len(classes) < 2:
        return None
    weights = visit_weights(subjects)
    level_of = pd.factorize(values)[0]
    is_numeric = values.dtype != object
    has_levels = not is_numeric or level_of.max() < _MOST_LEVELS
    near_copy = _NEAR_COPY_AUC_OF_LEVELS if has_levels else _NEAR_COPY_AUC
    for position in positive_classes(len(classes)):
        is_case = labels == classes[position]
        best = 0.0
        if is_numeric:
            rising = binary_auc(is_case, values, weights[None])[0]
            best = max(rising, 1 - rising)
        if has_levels:
            best = max(best, binary_auc(is_case, _case_shares(level_of, is_case, weights), weights[None])[0])
        cases, others = weights[is_case].sum(), weights[~is_case].sum()
        spread_by_chance = np.sqrt((cases + others + 1) / (12 * cases * others))
        chance_for_any_column = 2 * ndtr((0.5 - best) / spread_by_chance) * columns
        if best >= near_copy and chance_for_any_column < 0.001:
            return float(best)
    return None


def _case_shares(level_of: np.ndarray, is_case: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each visit, the share of cases among the subjects with its level."""
    sizes = np.bincount(level_of, weights)
    overall = weights[is_case].sum() / weights.sum()
    shares = np.where(sizes >= _LEAST_SUBJECTS_IN_LEVEL, np.bincount(level_of, weights * is_case) / sizes, overall)
    return shares[level_of]
