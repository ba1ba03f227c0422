"""Choosing rows: baseline visits, and matching on age and sex."""

from __future__ import annotations

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError
from alzray.cohort.spec import CohortSpec
from alzray.tables.dates import read_times
from alzray.tables.table import Table
from alzray.targets.contract import label_keys


def first_visits(
    table: Table, column: str, subjects: np.ndarray, labels: np.ndarray, eligible: np.ndarray
) -> np.ndarray:
    """True for each subject's eligible visit with the lowest number or earliest date in `column`."""
    order = read_times(table, column)
    is_unknown = pd.isna(order) & eligible
    if is_unknown.any():
        place = table.places[is_unknown.argmax()]
        raise InputError(f"{place}: column '{column}' is empty, so the baseline visit cannot be told.")
    visits = pd.DataFrame({"subject": subjects, "order": order, "label": label_keys(labels)})[eligible]
    earliest = visits[visits["order"] == visits.groupby("subject")["order"].transform("min")]
    disagreeing = earliest.index[earliest["label"] != earliest.groupby("subject")["label"].transform("first")]
    if len(disagreeing):
        raise InputError(
            f"{table.places[disagreeing[0]]}: another visit of this subject has the same '{column}' and another label, "
            "so the baseline visit cannot be told. Give `baseline_by` a column that orders them, such as the date."
        )
    return np.isin(np.arange(len(table)), visits.groupby("subject")["order"].idxmin())


def milder_visits(subjects: np.ndarray, strata: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Those below their subject's highest stratum. A patient's healthy years would come in as unmatched controls."""
    highest = pd.Series(np.where(eligible, strata, -1)).groupby(subjects).transform("max").to_numpy()
    return eligible & (strata < highest)


def matched_subjects(
    table: Table, spec: CohortSpec, subjects: np.ndarray, strata: np.ndarray, eligible: np.ndarray
) -> np.ndarray:
    """True for the visits of subjects who form a set, one from each stratum, of one sex and about one age."""
    from scipy.optimize import linear_sum_assignment

    assert spec.match and spec.covariates.age and spec.covariates.sex
    visits = pd.DataFrame(
        {
            "subject": subjects,
            "stratum": strata,
            "age": table.numbers(spec.covariates.age),
            "sex": table.categories(spec.covariates.sex),
        }
    )[eligible]
    people = visits.groupby("subject").agg({"stratum": "max", "age": "mean", "sex": "first"}).dropna()
    groups = [people[people["stratum"] == stratum] for stratum in range(len(spec.label.stratum_names))]
    anchors, *others = sorted(groups, key=len)
    sets = pd.DataFrame({0: anchors.index})
    for position, group in enumerate(others, start=1):
        gap = np.abs(anchors["age"].to_numpy()[:, None] - group["age"].to_numpy())
        has_same_sex = anchors["sex"].to_numpy()[:, None] == group["sex"].to_numpy()
        allowed = (gap <= spec.match.age_within_years) & has_same_sex
        left, right = linear_sum_assignment(np.where(allowed, gap, 1e6))
        paired = allowed[left, right]
        sets[position] = pd.Series(group.index[right[paired]], index=left[paired], dtype=object)
    return pd.Series(subjects).isin(sets.dropna().to_numpy().ravel()).to_numpy()
