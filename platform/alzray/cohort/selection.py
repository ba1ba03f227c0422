"""Choosing rows: conditions, baseline visits, and matching on age and sex."""

from __future__ import annotations

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError
from alzray.cohort.spec import CohortSpec, Condition
from alzray.tables.dates import read_dates
from alzray.tables.table import Table, normal_name


def meets(table: Table, column: str, condition: Condition) -> np.ndarray:
    if condition.values:
        wanted = {_one_spelling(value) for value in condition.values}
        return pd.Series(table.categories(column), dtype=object).isin(wanted).to_numpy()
    low = -np.inf if condition.min is None else condition.min
    high = np.inf if condition.max is None else condition.max
    return (table.numbers(column) >= low) & (table.numbers(column) <= high)


def first_visits(table: Table, column: str, subjects: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """True for each subject's eligible visit with the lowest number or earliest date in `column`."""
    order = table.numbers(column) if table.is_numeric(column) else read_dates(table, column)
    if (unknown := pd.isna(order) & eligible).any():
        place = table.places[unknown.argmax()]
        raise InputError(f"{place}: column '{column}' is empty, so the baseline visit cannot be told.")
    visits = pd.DataFrame({"subject": subjects, "order": order})[eligible]
    return np.isin(np.arange(len(table)), visits.groupby("subject")["order"].idxmin())


def matched_subjects(
    table: Table, spec: CohortSpec, subjects: np.ndarray, labels: np.ndarray, eligible: np.ndarray
) -> np.ndarray:
    """True for the visits of subjects who form a set, one from each class, of one sex and about one age."""
    from scipy.optimize import linear_sum_assignment

    assert spec.match and spec.covariates.age and spec.covariates.sex
    visits = pd.DataFrame(
        {
            "subject": subjects,
            "label": labels,
            "age": table.numbers(spec.covariates.age),
            "sex": table.categories(spec.covariates.sex),
        }
    )[eligible]
    people = visits.groupby("subject").agg({"label": "max", "age": "mean", "sex": "first"}).dropna()
    groups = sorted((people[people["label"] == label] for label in range(len(spec.label.classes))), key=len)
    anchors = groups[0]
    sets = pd.DataFrame({0: anchors.index})
    for position, group in enumerate(groups[1:], start=1):
        gap = np.abs(anchors["age"].to_numpy()[:, None] - group["age"].to_numpy())
        allowed = (gap <= spec.match.age_within_years) & (anchors["sex"].to_numpy()[:, None] == group["sex"].to_numpy())
        left, right = linear_sum_assignment(np.where(allowed, gap, 1e6))
        paired = allowed[left, right]
        sets[position] = pd.Series(group.index[right[paired]], index=left[paired], dtype=object)
    return pd.Series(subjects).isin(sets.dropna().to_numpy().ravel()).to_numpy()


def _one_spelling(value: str) -> str:
    try:
        return f"{float(value.replace(',', '.')):.15g}"
    except ValueError:
        return normal_name(value)
