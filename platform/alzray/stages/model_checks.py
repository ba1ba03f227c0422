"""What is refused in a study's models, before any is fitted."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from alzray.basics.errors import InputError
from alzray.cohort.visits import Form
from alzray.inputs.catalogue import forms
from alzray.models.catalogue import AUTO, AUTO_FAMILIES, family, is_classic, takes_target
from alzray.models.own_code import without_folder
from alzray.search.spaces import Space, load_space
from alzray.study.spec import ModelSpec, Study
from alzray.targets.contract import Target


def checked_space(name: str, spec: ModelSpec, study: Study) -> Space | None:
    """Checks a model that is fitted on inputs, and returns its search space if it has one."""
    where = f"models.{name}"
    available = forms(study.inputs)
    given = {used: available[used] for used in spec.inputs}
    if spec.family != AUTO:
        _check_family(spec, given, where)
        _check_target(spec.family, study.label, where)
    is_classifier = spec.family == AUTO or is_classic(spec.family)
    if spec.deviations and not is_classifier:
        raise InputError(
            f"{where}.deviations: this applies to classifiers, such as logistic, and not to {spec.family}."
        )
    takes_frames = set(given.values()) - {Form.TABLE} == {Form.SERIES}
    if spec.augment and not (is_classifier and takes_frames):
        raise InputError(
            f"{where}.augment: this is for a classifier on speech frames. Networks have it under `params`."
        )
    if not spec.searches:
        _check_use(spec.family, spec.params, study.label, where)
        return None
    space = load_space(spec.family, spec.params, spec.space, where, study.label)
    for searched in space.ranges:
        _check_use(searched, space.fixed[searched], study.label, where)
    return space


def _check_family(spec: ModelSpec, given: Mapping[str, Form], where: str) -> None:
    try:
        found = family(spec.family)
    except InputError as error:
        raise InputError(f"{where}.family: {error}") from error.__cause__
    wanted = found.input_problem([given[used] for used in spec.inputs])
    if wanted:
        has = ", ".join(f"{used} gives {form}" for used, form in given.items())
        raise InputError(f"{where}.inputs: {without_folder(spec.family)} takes {wanted}, but {has}.")
    if spec.harmonise and found.is_network:
        raise InputError(f"{where}.harmonise: this applies to classifiers, not to networks.")


def _check_use(name: str, params: Mapping[str, Any], target: Target, where: str) -> None:
    _check_target(name, target, where)
    found = family(name, target)
    problem = found.storage_problem(found.resolve(params, f"{where}.params"), target)
    if problem:
        raise InputError(f"{where}.family: {problem}")


def _check_target(name: str, target: Target, where: str) -> None:
    if not takes_target(name, target):
        others = ", ".join(other for other in AUTO_FAMILIES if takes_target(other, target))
        raise InputError(
            f"{where}.family: {without_folder(name)} cannot predict a label of kind {target.kind}. "
            f"Use auto, a network, or one of {others}."
        )
