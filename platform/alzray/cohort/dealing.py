"""Seeded, stratified draws of subjects. They take one entry per subject, so they cannot split a person."""

from __future__ import annotations

import numpy as np
import pandas as pd

from alzray.basics.digests import digest
from alzray.tables.table import normal_name


def strata(subjects: np.ndarray, labels: np.ndarray) -> pd.Series:
    """Each subject's most severe class."""
    return pd.Series(labels, index=pd.Index(subjects, dtype=object, name="subject")).groupby(level=0).max()


def deal(classes: pd.Series, folds: int, seed: object) -> pd.Series:
    """Deals subjects to folds like cards, class by class, in an order that only the ids and `seed` decide."""
    order = _shuffled(classes, seed).index
    return pd.Series(np.arange(len(order)) % folds, index=order).reindex(classes.index)


def set_aside(classes: pd.Series, fraction: float, seed: object) -> pd.Series:
    """True for `fraction` of each class: at least one subject, and never all."""
    shuffled = _shuffled(classes, seed)
    sizes = shuffled.map(shuffled.value_counts())
    wanted = np.minimum(np.maximum(np.round(sizes * fraction), 1), sizes - 1)
    return (shuffled.groupby(shuffled).cumcount() < wanted).reindex(classes.index)


def _shuffled(classes: pd.Series, seed: object) -> pd.Series:
    order = np.lexsort(([digest(seed, normal_name(subject)) for subject in classes.index], classes.to_numpy()))
    return classes.iloc[order]
