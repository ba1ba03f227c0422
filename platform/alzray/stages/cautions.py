"""What in a study's columns qualifies its results: scores that enter the label, and cohorts on another scale."""

from __future__ import annotations

import numpy as np

from alzray.evaluation.familiarity import describe_table, shifted_columns
from alzray.inputs.contract import split_reference
from alzray.stages.plan import Plan
from alzray.stages.stacking import Outcomes


def circular_columns(plan: Plan, outcomes: Outcomes, model: str) -> dict[str, list[str]]:
    """Among the columns that `model` reads, through its members or through those that it chose in any split."""
    found: dict[str, list[str]] = {"diagnostic_scores": [], "near_copies_of_label": []}
    for name in _inputs_behind(plan, outcomes, model):
        for kind, columns in plan.inputs[name].circular_columns().items():
            found[kind] += [column for column in columns if column not in found[kind]]
    if not plan.target.is_diagnosis:
        found["diagnostic_scores"] = []
    return found


def shifts_between_cohorts(plan: Plan) -> dict[str, list[str]]:
    """For the test cohort, and for each joined cohort after the first, the columns that have moved as a whole."""
    cohort = plan.cohort
    shifts = {}
    for title, (known, new) in _pairs_of_cohorts(plan).items():
        columns = []
        for spec in plan.row_inputs:
            values = spec.values(cohort.table)
            described = describe_table(values.take(known), cohort.subjects[known])
            columns += shifted_columns(values.take(new), described)
        if columns:
            shifts[title] = list(dict.fromkeys(columns))
    return shifts


def _pairs_of_cohorts(plan: Plan) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each cohort to check, the positions of the visits that it is held against, and of its own."""
    cohort = plan.cohort
    pairs = {"the test cohort": (~cohort.external, cohort.external)}
    if isinstance(plan.study.cohort, dict):
        origins = np.array([subject.partition("/")[0] for subject in cohort.subjects])
        first, *others = plan.study.cohort
        pairs |= {f"cohort {name}": (origins == first, origins == name) for name in others}
    return {
        title: (np.flatnonzero(is_known), np.flatnonzero(is_new))
        for title, (is_known, is_new) in pairs.items()
        if is_known.any() and is_new.any()
    }


def _inputs_behind(plan: Plan, outcomes: Outcomes, model: str) -> list[str]:
    spec = plan.study.all_models[model]
    chosen = [outcome.chose for outcome in outcomes[model].values() if outcome.chose]
    names = [split_reference(used)[0] for used in spec.inputs]
    for member in dict.fromkeys(chosen or spec.members):
        names += _inputs_behind(plan, outcomes, member)
    return names
