"""What in a study's columns qualifies its results: scores that enter the label, and cohorts on another scale."""

from __future__ import annotations

import numpy as np

from alzray.cohort.leakage import giveaway_auc, is_diagnostic_score, recodes_label
from alzray.evaluation.familiarity import describe_table, shifted_columns
from alzray.inputs.table import TableInput
from alzray.stages.plan import Plan
from alzray.study.spec import ModelSpec
from alzray.tables.table import normal_name


def circular_columns(plan: Plan, model: ModelSpec) -> dict[str, list[str]]:
    """Among the columns that `model`, or any of its members, reads."""
    scores: list[str] = []
    copies = []
    for spec in _tables_of(plan, model):
        scores += filter(is_diagnostic_score, spec.columns)
        intended = set(map(normal_name, spec.intended))
        for column in (column for column in spec.columns if normal_name(column) in intended):
            values = spec.model_copy(update={"columns": (column,)}).values(plan.cohort.table)
            filled = values.present()
            given = values[column][filled], plan.cohort.labels[filled], plan.cohort.subjects[filled]
            if recodes_label(*given) or giveaway_auc(*given, columns=1):
                copies.append(column)
    return {"diagnostic_scores": list(dict.fromkeys(scores)), "near_copies_of_label": list(dict.fromkeys(copies))}


def shifts_between_cohorts(plan: Plan) -> dict[str, list[str]]:
    """For the test cohort, and for each joined cohort after the first, the columns that have moved as a whole."""
    cohort, study = plan.cohort, plan.study
    pairs = {"the test cohort": (~cohort.external, cohort.external)}
    if isinstance(study.cohort, dict):
        origins = np.array([subject.partition("/")[0] for subject in cohort.subjects])
        first, *others = study.cohort
        pairs |= {f"cohort {name}": (origins == first, origins == name) for name in others}
    shifts: dict[str, list[str]] = {}
    for title, (known, new) in pairs.items():
        if not (known.any() and new.any()):
            continue
        for spec in (spec for spec in plan.inputs.values() if isinstance(spec, TableInput)):
            values = spec.values(cohort.table)
            described = describe_table(values.take(np.flatnonzero(known)), cohort.subjects[known])
            if columns := shifted_columns(values.take(np.flatnonzero(new)), described):
                shifts[title] = list(dict.fromkeys([*shifts.get(title, []), *columns]))
    return shifts


def _tables_of(plan: Plan, spec: ModelSpec) -> list[TableInput]:
    own = [given for name in spec.inputs if isinstance(given := plan.inputs.get(name), TableInput)]
    return own + [table for member in spec.members for table in _tables_of(plan, plan.study.models[member])]
