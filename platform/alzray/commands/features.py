"""`alzray features`: a study's measures as one table, for the user's own analysis."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from alzray.basics.errors import InputError, Problems
from alzray.cohort.cohort import Cohort
from alzray.cohort.visits import Form
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.catalogue import with_helpers
from alzray.inputs.contract import Input, RowInput, named_numbers
from alzray.inputs.files import Located
from alzray.inputs.items import Item
from alzray.inputs.prepare import prepare
from alzray.stages.plan import cohort_with_inputs
from alzray.store.outputs import Outputs, lasting_folder
from alzray.store.place import Place
from alzray.study.load import StudySource, Task, load_tasks
from alzray.tables.writing import require_name_of_a_csv_file, write_csv


@dataclass(frozen=True)
class _Measuring:
    """What is measured for one task. It needs no folds, so a cohort of any size will do."""

    task: Task
    cohort: Cohort
    inputs: dict[str, Input]
    located: dict[str, list[Located]]

    def files_read(self) -> list[Place]:
        listed = [file for visits in self.located.values() for found in visits for file in found.files]
        return [*self.task.study.cohort_files(), *listed]


def features(study: StudySource, overrides: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """Computes every input of a study that gives named numbers, whether or not a model uses it. It fits nothing.

    Args:
        study: The study file, or a mapping with its keys.
        overrides: Settings to change, by dotted key. None removes a key.

    Returns:
        A row for each visit of the study, with its `row`, `subject`, label and covariates, a column
        `<input>.<measure>` for each number, and the `problem` of any file that was excluded.

    Raises:
        InputError: If the study or its data is at fault, or no input gives named numbers.

    Example:
        >>> alzray.features("study.yaml")["anatomy.left_hippocampus_ml"].describe()
    """
    return _table([_planned(task) for task in load_tasks(study, overrides)])


def features_to_file(study: Path, out: Path, overrides: Mapping[str, Any]) -> pd.DataFrame:
    require_name_of_a_csv_file(out)
    plans = [_planned(task) for task in load_tasks(study, overrides)]
    file = Place.to_write(out)
    inputs = [Place.of(study), *(read for plan in plans for read in plan.files_read())]
    with Outputs(lasting_folder(file.parent), "features", inputs) as outputs:
        path = outputs.path(file.name)
        table = _table(plans)
        write_csv(table, path)
    return table


def _planned(task: Task) -> _Measuring:
    wanted = [name for name, spec in task.study.inputs.items() if {Form.TABLE, Form.VECTOR} & {*spec.parts().values()}]
    problems = Problems()
    cohort, inputs, located = cohort_with_inputs(task.study, wanted, problems)
    problems.raise_any()
    return _Measuring(task, cohort, with_helpers(inputs), located)


def _table(plans: list[_Measuring]) -> pd.DataFrame:
    with Engine(Cache.default().place) as engine:
        return pd.concat([_table_of_task(plan, engine) for plan in plans], ignore_index=True)


def _table_of_task(plan: _Measuring, engine: Engine) -> pd.DataFrame:
    verdicts = {content: passed for spec in plan.inputs.values() for content, passed in spec.given_verdicts().items()}
    table = plan.cohort.table
    items = prepare(plan.inputs, table, Cache.default(), engine.run_jobs_if_long, plan.located, verdicts).items
    measures = []
    for name, spec in plan.inputs.items():
        if isinstance(spec, RowInput):
            values = spec.values(table)
            measures.append(pd.DataFrame({column: values[column] for column in values.filled()}).add_prefix(f"{name}."))
        elif name in plan.task.study.inputs:
            measures.append(pd.DataFrame([_numbers(spec, item) for item in items[name]]).add_prefix(f"{name}."))
    problems = ["; ".join(own[at].problem for own in items.values() if own[at].problem) for at in range(len(table))]
    if not any(len(own.columns) for own in measures):
        reason = next(filter(None, problems), "add one of kind table, regions, grey_matter, speech or text")
        raise InputError(f"no input of this study gives named numbers: {reason}.")
    return pd.concat([_visits(plan), *measures, pd.DataFrame({"problem": problems})], axis=1)


def _visits(plan: _Measuring) -> pd.DataFrame:
    cohort, covariates = plan.cohort, plan.task.study.covariates
    columns: dict[str, Any] = {"task": plan.task.name} if plan.task.name else {}
    if cohort.external.any():  # `row` starts again in its file
        columns["test_cohort"] = cohort.external
    columns |= {"row": cohort.rows, "subject": cohort.subjects, **cohort.target.label_columns(cohort.labels)}
    for role, column in covariates.columns().items():
        columns[f"covariate.{role}" if role in columns else role] = cohort.table.text(column)
    columns |= {role: cohort.table.numbers(column) for role, column in covariates.amounts().items()}
    return pd.DataFrame(columns)


def _numbers(spec: Input, item: Item) -> dict[str, float]:
    return named_numbers(item.usable_entry.read(), spec.parts()) if item.usable_entry else {}
