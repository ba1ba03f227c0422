"""Matching two studies' held-out predictions, visit for visit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alzray.basics.digests import digest
from alzray.cohort.spec import CohortSpec
from alzray.tables.table import normal_name
from alzray.targets.contract import label_keys
from alzray.targets.predictions import Predictions

CHOICE_OF_VISITS = "choice_of_visits"  # a key of metrics.json and of a version's evidence


def name_of_choice(spec: CohortSpec) -> str:
    """Names the rules that decide which of a subject's visits a study keeps."""
    rules = sorted((normal_name(column), condition.in_words()) for column, condition in spec.filter.items())
    return digest(rules, normal_name(spec.baseline_by))[:12]


def chose_alike(records: Iterable[Mapping[str, Any]]) -> bool:
    """Only then may `by_subject` pair two studies' visits. Earlier formats do not say, and are taken to."""
    return len({record[CHOICE_OF_VISITS] for record in records if CHOICE_OF_VISITS in record}) <= 1


def share_rows(first: Predictions, second: Predictions) -> bool:
    """Whether their visits' names mean the same, as they do unless the cohort was sorted anew."""
    first_shared = first.where(pd.Index(first.subjects).isin(second.subjects))
    second_shared = second.where(pd.Index(second.subjects).isin(first.subjects))
    fewer, more = sorted([first_shared, second_shared], key=len)
    label_of = dict(zip(more.visits, label_keys(more.labels), strict=True))
    return all(
        label_of.get(visit) == label for visit, label in zip(fewer.visits, label_keys(fewer.labels), strict=True)
    )


def by_subject(predictions: Predictions) -> Predictions:
    """Names each visit by its subject, its label and its place among those.

    A subject's visits with one label are interchangeable in every metric, so this pairs two studies in any row order.
    """
    keys = pd.DataFrame({"subject": predictions.subjects, "label": label_keys(predictions.labels)})
    keys["place"] = keys.groupby(["subject", "label", predictions.folds]).cumcount()
    visits = pd.util.hash_pandas_object(keys, index=False).to_numpy()
    return replace(predictions, visits=visits).where(np.lexsort((visits, predictions.folds)))


def have_same_folds(first: Predictions, second: Predictions) -> bool:
    """For two that hold the same visits."""
    return np.array_equal(first.visits, second.visits) and np.array_equal(first.folds, second.folds)


def labels_agree(first: Predictions, second: Predictions) -> bool:
    """Whether, for each subject in both, the one's labelled visits could be among the other's."""
    first_counts, second_counts = map(_label_counts, (first, second))
    surplus = first_counts.sub(second_counts, fill_value=0)
    each_has_more = (surplus > 0).groupby("subject").any() & (surplus < 0).groupby("subject").any()
    return not each_has_more.any()


def _label_counts(predictions: Predictions) -> pd.Series:
    columns = {"subject": predictions.subjects, "label": label_keys(predictions.labels), "visit": predictions.visits}
    return pd.DataFrame(columns).drop_duplicates().groupby(["subject", "label"]).size()
