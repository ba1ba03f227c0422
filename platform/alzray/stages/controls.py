"""The controls that are models: each sees one thing that should not be enough to predict from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from alzray.cohort.visits import Columns, Visits
from alzray.display.words import joined
from alzray.inputs.contract import reference
from alzray.stages.adjustments import NORMS_INPUT, SITE_INPUT, norms_table
from alzray.stages.plan import Plan
from alzray.study.spec import ModelSpec

# A colon cannot be in a user's name for an input or a model, so these never collide.
PREFIX = "control:"
BASELINE = "baseline:"  # after `PREFIX`, since a baseline is fitted as a control is
DEMOGRAPHICS, SHUFFLED, MISSINGNESS = "demographics", "shuffled", "missingness"
WITHOUT_SITE = "demographics_without_site"  # many small sites can drown the age
TOGETHER = "demographics_and_missingness"  # their stack, which is made only if visits differ in what they have
GATING = (DEMOGRAPHICS, WITHOUT_SITE, SHUFFLED, MISSINGNESS, TOGETHER)
_MEANINGS = {
    SHUFFLED: "shuffled labels",
    MISSINGNESS: "which values are missing",
}


@dataclass(frozen=True)
class _FittedControl:
    name: str
    meaning: str
    input: str


def control_models(plan: Plan) -> dict[str, ModelSpec]:
    family = plan.target.control_family
    inputs = {control.name: control.input for control in _controls(plan)}
    inputs |= {BASELINE + name: baseline.input for name, baseline in plan.baselines.items()}
    return {PREFIX + name: ModelSpec(family=family, inputs=(used,)) for name, used in inputs.items()}


def gating_among(differences: Mapping[str, Any]) -> dict[str, Any]:
    """Of a model's differences from the controls, those that it must win."""
    return {
        name: differences[name] for name in GATING if name in differences and differences[name].get("required", True)
    }


def control_meanings(plan: Plan) -> dict[str, str]:
    """What each control and baseline sees, in words."""
    baselines = {BASELINE + name: baseline.meaning for name, baseline in plan.baselines.items()}
    together = {TOGETHER: f"{joined([*plan.study.demographic_roles, _MEANINGS[MISSINGNESS]])} together"}
    return _MEANINGS | {control.name: control.meaning for control in _controls(plan)} | together | baselines


def with_control_inputs(plan: Plan, visits: Visits) -> Visits:
    """`visits` with what the controls and the models' adjustments read besides the study's own inputs."""
    table = plan.cohort.table
    inputs = visits.inputs | {f":{MISSINGNESS}": presence(plan, visits)}
    covariates = plan.study.covariates.values(table)
    for name, roles in _demographic_controls(plan).items():
        inputs[f":{name}"] = Columns.of({role: covariates[role] for role in roles})
    if "site" in covariates:
        inputs[SITE_INPUT] = Columns.of({"site": covariates["site"]})
    if any(spec.deviations for spec in plan.study.models.values()):
        inputs[NORMS_INPUT] = norms_table(plan.study).values(table)
    return Visits(inputs)


def differ_in_presence(visits: Visits) -> bool:
    """`visits` come from `with_control_inputs`."""
    has = visits.inputs[f":{MISSINGNESS}"]
    assert isinstance(has, Columns)
    return bool(np.ptp(has.numbers, axis=0).any())


def _demographic_controls(plan: Plan) -> dict[str, list[str]]:
    """The covariates that each sees."""
    roles = plan.study.demographic_roles
    controls = {DEMOGRAPHICS: roles} if roles else {}
    if "site" in roles and len(roles) > 1:
        controls[WITHOUT_SITE] = [role for role in roles if role != "site"]
    return controls


def _controls(plan: Plan) -> list[_FittedControl]:
    controls = [
        _FittedControl(name, f"{joined(roles)} alone", f":{name}")
        for name, roles in _demographic_controls(plan).items()
    ]
    controls.append(_FittedControl(MISSINGNESS, _MEANINGS[MISSINGNESS], f":{MISSINGNESS}"))
    brought = [(name, control) for name, spec in plan.inputs.items() for control in spec.controls()]
    uses = Counter([*GATING, *(control.part for _, control in brought)])
    for name, control in brought:
        title = control.part if uses[control.part] == 1 else f"{control.part}-{name}"
        controls.append(_FittedControl(title, control.meaning, reference(name, control.part)))
    return controls


def presence(plan: Plan, visits: Visits) -> Columns:
    """For each input in use, and for each table column with a gap, whether a visit has it."""
    used = dict.fromkeys(name for spec in plan.study.models.values() for name in spec.inputs)
    has = {name: visits.has(name) for name in used}
    for name in used:
        values = visits.inputs[name]
        if isinstance(values, Columns):
            has |= {f"{name}.{column}": filled for column, filled in values.filled().items() if not filled.all()}
    return Columns.of(has)
