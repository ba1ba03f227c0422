"""Reading a study file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError, Problems, did_you_mean
from alzray.basics.text import read_yaml
from alzray.inputs.base import Input
from alzray.inputs.kinds import forms, parse_input, source_problems
from alzray.models.own_code import located
from alzray.store.addresses import local, refreshed
from alzray.study.grid import merged, split_into_tasks, variants
from alzray.study.overrides import overridden
from alzray.study.spec import BEST, Study

StudySource = str | Path | Mapping[str, Any]
_PATH_KEYS = re.compile(
    r"cohort(\..+)?|evaluation\.(test\.cohort|fold_table)|inputs\.[^.]+\.(weights|verdicts)|models\.[^.]+\.(space|params\.weights)"
)


def load_studies(source: StudySource, overrides: Mapping[str, Any] | None = None) -> dict[str, Study]:
    """The study under the key "", or one study per task if its grid has tasks. A mapping stands for the file."""
    given, folder = (
        (source, Path.cwd()) if isinstance(source, Mapping) else (read_yaml(local(source)), local(source).parent)
    )
    if not isinstance(given, Mapping):
        raise InputError(f"{source}: a study file has keys such as name, cohort, label, inputs and models.")
    studies = {}
    for task, (study, axes) in split_into_tasks(overridden(dict(given), overrides or {})).items():
        cells = {cell: _with_paths(variant, folder) for cell, variant in variants(study, axes).items()}
        parsed = [_parse(variant) for variant in cells.values()]
        studies[task] = _parse(merged(cells, axes)) if axes else parsed[0]
    return studies


def _parse(given: dict[str, Any]) -> Study:
    problems = Problems()
    if isinstance(given.get("inputs"), dict):
        inputs = dict.fromkeys(given["inputs"], Input(kind="invalid"))
        for name, spec in given["inputs"].items():
            with problems.collecting():
                inputs[name] = parse_input(spec, f"inputs.{name}")
        given = given | {"inputs": inputs}
    with problems.collecting():
        study = Study.parse(given)
    problems.raise_any()
    problems.extend(source_problems(study.inputs) + _reference_problems(study))
    problems.raise_any()
    try:
        study.all_models  # noqa: B018
    except ValueError as error:
        raise InputError(f"models.{error}") from None
    return study


def _reference_problems(study: Study) -> list[str]:
    problems = [f"models.{BEST}: this name is kept for the model chosen in each fold."] if BEST in study.models else []
    available = forms(study.inputs)
    for name, spec in study.models.items():
        for key, noun, known in (("inputs", "input", available), ("members", "model", study.models)):
            problems += [
                f"models.{name}.{key}: there is no {noun} '{used}'. {did_you_mean(used, known)}"
                for used in getattr(spec, key)
                if used not in known
            ]
        if spec.harmonise and not study.covariates.site:
            problems.append(f"models.{name}.harmonise: this needs `covariates: {{site: ...}}`.")
    return problems


def _with_paths(value: Any, folder: Path, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_paths(item, folder, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, str) and re.fullmatch(r"models\.[^.]+\.family", key):
        return located(value, folder)
    if not (isinstance(value, str | Path) and _PATH_KEYS.fullmatch(key)):
        return value

    def from_environment(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise InputError(f"{key}: the environment variable {match[1]} is not set.")
        return str(local(os.environ[match[1]])) if match.start() == 0 else os.environ[match[1]]

    text = re.sub(r"\$\{(\w+)\}", from_environment, str(value).replace("\\", "/"))
    path = local(text, folder)
    on_a_hub = key.endswith("weights") and not refreshed(path).exists() and re.fullmatch(r"\w[\w.-]*/[\w.-]+", text)
    return text if on_a_hub else os.path.normpath(path)
