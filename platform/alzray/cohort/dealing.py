"""Seeded, stratified draws of subjects. They take one entry per subject, so they cannot split a person."""

from __future__ import annotations

import numpy as np
import pandas as pd

from alzray.basics.digests import digest
from alzray.tables.table import normal_name


def strata(subjects: np.ndarray, labels: np.ndarray) -> pd.Series:
    """Each subject's most severe class."""
    index = pd.Index(subjects, dtype=object, name="subject")
    return pd.Series(labels, index=index).groupby(level=0).max()


def deal(classes: pd.Series, folds: int, seed: object) -> pd.Series:
    """Deals subjects to folds like cards, class by class, in an order that only the ids and `seed` decide."""
    order = _shuffled(classes, seed).index
    return pd.Series(np.arange(len(order)) % folds, index=order).reindex(classes.index)


def set_aside(classes: pd.Series, fraction: float, seed: object) -> pd.Series:
    """Marks `fraction` of each class as True. That is at least one subject, but never the whole class."""
    shuffled = _shuffled(classes, seed)
    class_sizes = shuffled.map(shuffled.value_counts())
    at_least_one = np.maximum(np.round(class_sizes * fraction), 1)
    wanted = np.minimum(at_least_one, class_sizes - 1)
    place_in_class = shuffled.groupby(shuffled).cumcount()
    return (place_in_class < wanted).reindex(classes.index)


def _shuffled(classes: pd.Series, seed: object) -> pd.Series:
    """Sorts by class, and within a class by a hash of the id and the seed."""
    hashes = [digest(seed, normal_name(subject)) for subject in classes.index]
    return classes.iloc[np.lexsort((hashes, classes.to_numpy()))]
