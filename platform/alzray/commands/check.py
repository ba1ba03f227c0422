"""`alzray check`: every problem of a study at once, without starting Ray."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from alzray.basics.errors import Problems
from alzray.stages.plan import Plan, make_plan
from alzray.study.load import StudySource, load_studies


def check(study: StudySource, overrides: Mapping[str, Any] | None = None) -> dict[str, Plan]:
    """Raises `InputError` with every problem found. Otherwise returns the plan: under "", or one per task of a grid."""
    problems, plans = Problems(), {}
    for task, loaded in load_studies(study, overrides).items():
        with problems.collecting():
            plans[task] = make_plan(loaded)
    problems.raise_any()
    return plans
