"""Reading a study file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError, Problems, did_you_mean
from alzray.basics.text import read_yaml
from alzray.inputs.catalogue import forms, parse_input, source_problems
from alzray.inputs.kinds.table import TableInput
from alzray.models.catalogue import BEST
from alzray.models.own_code import located
from alzray.store.place import Place
from alzray.study.grid import merged, require_outside_the_grid, split_into_tasks, variants
from alzray.study.overrides import overridden
from alzray.study.spec import Study
from alzray.targets.catalogue import parse_target, summarised_target

StudySource = str | Path | Mapping[str, Any]

_PATH_KEYS = re.compile(
    r"cohort(\..+)?"
    r"|join\.[^.]+\.table"
    r"|evaluation\.(test\.cohort|fold_table)"
    r"|inputs\.[^.]+\.(weights|recogniser|verdicts)"
    r"|models\.[^.]+\.(space|params\.weights)"
)
_FAMILY_KEY = re.compile(r"models\.[^.]+\.family")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
# These stand in for a part that failed to parse, so that the problems of the rest are found too.
_ANY_INPUT = TableInput(kind="table", columns=("any",))
_ANY_TARGET = summarised_target({"classes": ["first", "second"]})


@dataclass(frozen=True)
class Task:
    name: str | None  # None for a study whose grid makes no tasks
    study: Study


def load_tasks(source: StudySource, overrides: Mapping[str, Any] | None = None) -> list[Task]:
    """The study, or one for each task of its grid. A mapping stands for the file."""
    if isinstance(source, Mapping):
        given, folder = source, Place(Path.cwd())
    else:
        file = Place.of(source)
        given, folder = read_yaml(file.fetch()), file.parent
    if not isinstance(given, Mapping):
        raise InputError(f"{source}: a study file has keys such as name, cohort, label, inputs and models.")
    changed = overridden(dict(given), overrides or {})
    require_outside_the_grid(changed, overrides or {})
    tasks = []
    for task in split_into_tasks(changed):
        cells = {cell: _with_paths(study, folder) for cell, study in variants(task.study, task.axes).items()}
        parsed = [_parse(study) for study in cells.values()]  # each cell must be a sound study by itself
        tasks.append(Task(task.name, _parse(merged(cells, task.axes)) if task.axes else parsed[0]))
    return tasks


def _parse(given: dict[str, Any]) -> Study:
    problems = Problems()
    parts = dict(given)
    if "label" in given:
        parts["label"] = _ANY_TARGET
        with problems.collecting():
            parts["label"] = parse_target(given["label"])
    if isinstance(given.get("inputs"), dict):
        parts["inputs"] = dict.fromkeys(given["inputs"], _ANY_INPUT)
        for name, spec in given["inputs"].items():
            with problems.collecting():
                parts["inputs"][name] = parse_input(spec, f"inputs.{name}")
    with problems.collecting():
        study = Study.parse(parts)
    problems.raise_any()
    Problems(source_problems(study.inputs) + _model_problems(study)).raise_any()
    study.all_models  # noqa: B018  (it refuses a stack that contains itself)
    return study


def _model_problems(study: Study) -> list[str]:
    problems = []
    if BEST in study.models:
        problems.append(f"models.{BEST}: this name is kept for the model chosen in each fold.")
    if study.reference and study.reference not in study.models:
        problems.append(
            f"reference: there is no model '{study.reference}'. {did_you_mean(study.reference, study.models)}"
        )
    inputs = forms(study.inputs)
    methods = study.label.stack_methods
    for name, spec in study.models.items():
        for used in spec.inputs:
            if used not in inputs:
                problems.append(f"models.{name}.inputs: there is no input '{used}'. {did_you_mean(used, inputs)}")
        for used in spec.members:
            if used not in study.models:
                hint = did_you_mean(used, study.models)
                problems.append(f"models.{name}.members: there is no model '{used}'. {hint}")
        if spec.method is not None and spec.method not in methods:
            hint = did_you_mean(spec.method, methods)
            problems.append(f"models.{name}.method: there is no method '{spec.method}'. {hint}")
        if spec.harmonise and not study.covariates.site:
            problems.append(f"models.{name}.harmonise: this needs `covariates: {{site: ...}}`.")
        if spec.deviations and not study.covariates.age:
            problems.append(f"models.{name}.deviations: this needs `covariates: {{age: ..., sex: ...}}`.")
        elif spec.deviations and any(
            map(study.is_outcome, [study.covariates.sex, *study.covariates.amounts().values()])
        ):
            problems.append(f"models.{name}.deviations: they are taken from the covariates, and one is the label here.")
        if spec.harmonise and study.is_outcome(study.covariates.site):
            problems.append(f"models.{name}.harmonise: this reads the visit's site, which is the label here.")
    return problems


def _with_paths(value: Any, folder: Place, key: str = "") -> Any:
    """`value`, which stands under the dotted `key`, with every path in it made absolute."""
    if isinstance(value, dict):
        return {name: _with_paths(item, folder, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, str) and _FAMILY_KEY.fullmatch(key):
        return located(value, folder.path)
    if not (isinstance(value, str | Path) and _PATH_KEYS.fullmatch(key)):
        return value
    text = _with_variables(str(value).replace("\\", "/"), key)
    place = Place.of(text, folder)
    if key.endswith(("weights", "recogniser")) and not place.exists() and _is_no_path(text, key):
        return text
    return str(place) if place.is_remote else os.path.normpath(place.path)


def _is_no_path(weights: str, key: str) -> bool:
    """`weights` may name a model on a hub. For an estimator such as knn, it is a plain word."""
    is_plain_word = key.startswith("models.") and weights.isalpha()
    return is_plain_word or bool(_HUB_NAME.fullmatch(weights))


def _with_variables(text: str, key: str) -> str:
    def from_environment(match: re.Match[str]) -> str:
        value = os.environ.get(match[1])
        if not value:
            raise InputError(f"{key}: the environment variable {match[1]} is not set.")
        # A variable that starts a path was set in the user's shell, so it is relative to the current folder.
        return str(Place.of(value)) if match.start() == 0 else value

    return re.sub(r"\$\{(\w+)\}", from_environment, text)
