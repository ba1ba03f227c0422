"""Matching two studies' held-out predictions, visit for visit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from alzray.targets.predictions import Predictions


def share_rows(first: Predictions, second: Predictions) -> bool:
    """Whether their visits' names mean the same, as they do unless the cohort was sorted anew."""
    first_shared = first.where(np.isin(first.subjects, second.subjects))
    second_shared = second.where(np.isin(second.subjects, first.subjects))
    fewer, more = sorted([first_shared, second_shared], key=len)
    labels = pd.Series(more.labels, index=more.visits).reindex(fewer.visits)
    return bool((labels.to_numpy() == fewer.labels).all())


def by_subject(predictions: Predictions) -> Predictions:
    """Names each visit by its subject, its label and its place among those.

    A subject's visits with one label are interchangeable in every metric, so this pairs two studies in any row order.
    """
    keys = pd.DataFrame({"subject": predictions.subjects, "label": predictions.labels})
    keys["place"] = keys.groupby(["subject", "label"]).cumcount()
    visits = pd.util.hash_pandas_object(keys, index=False).to_numpy()
    return replace(predictions, visits=visits).where(np.lexsort((visits, predictions.folds)))


def have_same_folds(first: Predictions, second: Predictions) -> bool:
    """For two that hold the same visits."""
    return np.array_equal(first.visits, second.visits) and np.array_equal(first.folds, second.folds)


def labels_agree(first: Predictions, second: Predictions) -> bool:
    """Whether, for each subject in both, the one's labelled visits could be among the other's."""
    first_counts = pd.crosstab(first.subjects, first.labels)
    second_counts = pd.crosstab(second.subjects, second.labels)
    in_both = first_counts.index.intersection(second_counts.index)
    surplus = first_counts.sub(second_counts, fill_value=0).loc[in_both]
    each_has_more = (surplus > 0).any(axis=1) & (surplus < 0).any(axis=1)
    return not each_has_more.any()
