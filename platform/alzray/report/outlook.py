"""What `alzray check` prints of a sound study."""

from __future__ import annotations

from collections import Counter

from alzray.basics.errors import some
from alzray.cohort.cohort import Cohort
from alzray.report.cautions import shift_warning
from alzray.report.methods import test_scheme
from alzray.stages.cautions import shifts_between_cohorts
from alzray.stages.plan import Plan

_MOST_REASONS = 10


def outlook(plan: Plan) -> str:
    lines = _cohort(plan.cohort)
    for name, spec in plan.inputs.items():
        lines += [f"{name}: {note}" for note in spec.notes(plan.cohort)]
    for name, located in plan.located.items():
        problems = [found.problem for found in located if found.problem]
        if problems:
            lines.append(f"{name}: {len(problems)} will be excluded: {some(problems, 3)}")
    lines += [shift_warning(cohort, columns) for cohort, columns in shifts_between_cohorts(plan).items()]
    lines.append(f"Tested {test_scheme(plan)}")
    fits = "As many fits as the time budget allows" if plan.fits_ahead is None else f"Up to {plan.fits_ahead} fits"
    lines.append(f"{fits} ahead, and those of the shortcuts")
    return "\n  ".join([f"{plan.study.name}: no problems found.", *lines])


def _cohort(cohort: Cohort) -> list[str]:
    groups = cohort.by_stratum()
    people = Counter(subject for is_member in groups.values() for subject in set(cohort.subjects[is_member]))
    lines = [f"{len(cohort)} visits of {len(people)} subjects"]
    for name, is_member in groups.items():
        lines.append(f"  {name}: {is_member.sum()} visits, {len(set(cohort.subjects[is_member]))} subjects")
    changing = sum(count > 1 for count in people.values())
    if changing:
        lines.append(f"  {changing} subjects change {cohort.target.stratum_word}, and count in each")
    reasons = Counter(exclusion.reason for exclusion in cohort.excluded)
    lines += [f"{count} left out: {reason}" for reason, count in reasons.most_common(_MOST_REASONS)]
    return lines + cohort.notes + [f"{place} is taken for a note or a total" for place in cohort.table.footers]
