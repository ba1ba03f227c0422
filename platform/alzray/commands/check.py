"""`alzray check`: every problem of a study at once, without starting Ray."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from alzray.basics.errors import Problems
from alzray.stages.plan import Plan, make_plan
from alzray.study.load import StudySource, load_tasks


def check(study: StudySource, overrides: Mapping[str, Any] | None = None) -> list[Plan]:
    """Checks a study against its data. It fits nothing.

    Args:
        study: The study file, or a mapping with its keys.
        overrides: Settings to change, by dotted key. None removes a key.

    Returns:
        The study's plan, with its cohort and folds. A grid with tasks has one for each, under the name in `task`.

    Raises:
        InputError: Its `problems` lists all that were found.

    Example:
        >>> (plan,) = alzray.check("study.yaml")
        >>> plan.fold_table.head()
    """
    problems = Problems()
    plans = []
    for task in load_tasks(study, overrides):
        with problems.collecting():
            plans.append(make_plan(task))
    problems.raise_any()
    return plans
