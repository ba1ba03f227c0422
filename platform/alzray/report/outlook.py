"""What `alzray check` prints of a sound study."""

from __future__ import annotations

from collections import Counter

import numpy as np

from alzray.basics.errors import some
from alzray.cohort.anonymity import FEWEST_SUBJECTS, is_shared, medians, shared_levels
from alzray.cohort.dealing import strata
from alzray.cohort.visits import Columns
from alzray.inputs.table import TableInput
from alzray.report.methods import test_scheme
from alzray.report.wording import shift_warning
from alzray.stages.cautions import shifts_between_cohorts
from alzray.stages.plan import Plan


def outlook(plan: Plan) -> str:
    cohort = plan.cohort
    people = np.bincount(strata(cohort.subjects, cohort.labels), minlength=len(cohort.classes))
    lines = [f"{plan.study.name}: no problems found.", f"  {len(cohort)} visits of {people.sum()} subjects"]
    lines += [
        f"    {name}: {(cohort.labels == c).sum()} visits, {people[c]} subjects"
        for c, name in enumerate(cohort.classes)
    ]
    lines += [
        f"  {count} left out: {reason}" for reason, count in Counter(e.reason for e in cohort.excluded).most_common(10)
    ]
    lines += [f"  {place} is taken for a note or a total" for place in cohort.table.footers]
    for name, spec in plan.inputs.items():
        if isinstance(spec, TableInput):
            for column, filled in (values := spec.values(cohort.table)).filled().items():
                if column in spec.categorical:
                    lines.append(
                        f"  {name}: {column} is read as categories: {some(sorted(set(values[column][filled])), 8)}"
                    )
                if not filled.all() and len(spec.columns) <= 30:
                    lines.append(f"  {name}: {column} is missing in {(~filled).sum()} visits")
            lines += [f"  {name}: {line}" for line in _too_rare(values, cohort.subjects)]
    for name, located in plan.located.items():
        if problems := [found.problem for found in located if found.problem]:
            lines.append(f"  {name}: {len(problems)} will be excluded: {some(problems, 3)}")
    lines += [f"  {shift_warning(*shift)}" for shift in shifts_between_cohorts(plan).items()]
    fits = "As many fits as the time budget allows" if plan.fits_ahead is None else f"Up to {plan.fits_ahead} fits"
    return "\n".join([*lines, f"  Tested {test_scheme(plan)}", f"  {fits} ahead, and the controls"])


def _too_rare(values: Columns, subjects: np.ndarray) -> list[str]:
    lines = []
    if unused := np.array(values.names)[~is_shared(values.numbers, medians(values.numbers), subjects)].tolist():
        lines.append(f"not used, since under {FEWEST_SUBJECTS} subjects differ from the median: {some(unused)}")
    for column, cells in values.categories.items():
        if rare := sorted(set(cells) - {"", *shared_levels(cells, subjects)}):
            lines.append(
                f"in {column}, counted as missing, since under {FEWEST_SUBJECTS} subjects have it: {some(rare)}"
            )
    return lines
