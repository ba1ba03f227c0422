"""Matching two studies' held-out predictions, visit for visit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from alzray.evaluation.intervals import Predictions


def share_rows(first: Predictions, second: Predictions) -> bool:
    """Whether their visits' names mean the same, as they do unless the cohort was sorted anew."""
    in_both = [
        found.where(np.isin(found.subjects, other.subjects)) for found, other in ((first, second), (second, first))
    ]
    fewer, more = sorted(in_both, key=len)
    labels = pd.Series(more.labels, index=more.visits).reindex(fewer.visits)
    return bool((labels.to_numpy() == fewer.labels).all())


def by_subject(found: Predictions) -> Predictions:
    """Names each visit by its subject, its label and its place among those.

    A subject's visits of one class are interchangeable in every metric, so this pairs two studies in any row order.
    """
    keys = pd.DataFrame({"subject": found.subjects, "label": found.labels})
    keys["place"] = keys.groupby(["subject", "label"]).cumcount()
    visits = pd.util.hash_pandas_object(keys, index=False).to_numpy()
    return replace(found, visits=visits).where(np.lexsort((visits, found.folds)))


def have_same_folds(first: Predictions, second: Predictions) -> bool:
    """For two that hold the same visits."""
    return np.array_equal(first.visits, second.visits) and np.array_equal(first.folds, second.folds)


def labels_agree(first: Predictions, second: Predictions) -> bool:
    """Whether, for each subject in both, the one's labelled visits could be among the other's."""
    counts = [pd.crosstab(found.subjects, found.labels) for found in (first, second)]
    surplus = counts[0].sub(counts[1], fill_value=0).loc[counts[0].index.intersection(counts[1].index)]
    return not ((surplus > 0).any(axis=1) & (surplus < 0).any(axis=1)).any()
