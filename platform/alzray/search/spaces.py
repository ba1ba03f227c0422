"""Search spaces: YAML files that give each searched parameter a range or a list."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field, model_validator

from alzray.basics.errors import InputError, Problems, did_you_mean
from alzray.basics.installed import PACKAGE
from alzray.basics.settings import Settings
from alzray.basics.text import read_yaml
from alzray.models.catalogue import AUTO, AUTO_FAMILIES, built_in_families, family, is_classic, takes_target
from alzray.models.own_code import located, without_folder
from alzray.store.place import Place
from alzray.targets.contract import Target

_FAMILY = "family"


class Range(Settings):
    choice: list[Any] | None = Field(None, min_length=1)
    uniform: tuple[float, float] | None = None
    log: tuple[float, float] | None = None
    integer: tuple[int, int] | None = None
    log_integer: tuple[int, int] | None = None

    @model_validator(mode="after")
    def _is_one_range(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of choice, uniform, log, integer and log_integer.")
        if self.choice:
            return self
        low, high = self.ends
        is_logarithmic = self.log or self.log_integer
        if low > high or (is_logarithmic and low <= 0):
            raise ValueError("a range is [low, high], and above 0 if it is logarithmic.")
        return self

    @property
    def ends(self) -> list[Any]:
        """The values that show whether a family accepts the whole range."""
        return list(self.choice or self.uniform or self.log or self.integer or self.log_integer or ())

    def suggest(self, trial: Any, name: str) -> Any:
        if self.choice:  # by position, since Optuna takes no lists as choices
            return self.choice[trial.suggest_categorical(name, range(len(self.choice)))]
        if self.integer or self.log_integer:
            return trial.suggest_int(name, *self.ends, log=bool(self.log_integer))
        return trial.suggest_float(name, *self.ends, log=bool(self.log))

    def nearest(self, value: Any) -> Any:
        """What Optuna must be told, to suggest `value` or the allowed value closest to it."""
        if self.choice:
            return self.choice.index(value) if value in self.choice else 0
        low, high = self.ends
        if not isinstance(value, int | float):  # such as no limit on a tree's depth
            value = math.sqrt(low * high) if self.log or self.log_integer else (low + high) / 2
        clipped = min(max(value, low), high)
        return int(clipped) if self.integer or self.log_integer else float(clipped)


@dataclass(frozen=True)
class Space:
    """Ranges and fixed parameters by family. Only `auto` has more than one family."""

    ranges: dict[str, dict[str, Range]]
    fixed: dict[str, dict[str, Any]]

    def described(self) -> str:
        """The same wherever the user's code lies. It is part of a study's identity, so its form must not change."""
        ranges = {without_folder(name): own for name, own in self.ranges.items()}
        fixed = {without_folder(name): own for name, own in self.fixed.items()}
        return repr(Space(ranges, fixed))

    def starting_points(self, target: Target) -> list[dict[str, Any]]:
        """As Optuna's parameters: each family's defaults, then the first family's other choices, one at a time."""
        starts = []
        for name, ranges in self.ranges.items():
            defaults = family(name, target).usual_params(self.fixed[name])
            nearest = {f"{name}.{key}": allowed.nearest(defaults.get(key)) for key, allowed in ranges.items()}
            starts.append({_FAMILY: name} | nearest)
        first_start = starts[0]
        first_family = first_start[_FAMILY]
        for key, allowed in self.ranges[first_family].items():
            for position in range(len(allowed.choice or [])):
                if position != first_start[f"{first_family}.{key}"]:
                    starts.append(first_start | {f"{first_family}.{key}": position})
        return starts

    def suggest(self, trial: Any) -> tuple[str, dict[str, Any]]:
        name = trial.suggest_categorical(_FAMILY, list(self.ranges))
        searched = {key: allowed.suggest(trial, f"{name}.{key}") for key, allowed in self.ranges[name].items()}
        return name, self.fixed[name] | searched


def load_space(family_name: str, params: Mapping[str, Any], file: Place | None, where: str, target: Target) -> Space:
    """For `auto`, the file and `params` are keyed by family. A parameter in `params` is fixed, not searched."""
    given = read_yaml(file.fetch()) if file else None
    if family_name == AUTO:
        searched, fixed = _by_family(given, params, file, where, target)
    else:
        searched, fixed = {family_name: given}, {family_name: dict(params)}
    problems = Problems()
    ranges = {}
    for name, own in searched.items():
        with problems.collecting():
            ranges[name] = _ranges(name, own, fixed.setdefault(name, {}), str(file or where), f"{where}.params", target)
    problems.raise_any()
    return Space(ranges, fixed)


def _by_family(
    given: Any, params: Mapping[str, Any], file: Place | None, where: str, target: Target
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `auto` searches and what it holds fixed. A user's own estimator may lie beside the space's file."""
    if file is None:
        given = dict.fromkeys(name for name in AUTO_FAMILIES if takes_target(name, target))
    if not isinstance(given, dict) or not given:
        raise InputError(f"{file or where}: a space for `auto` has families that take this target as its keys.")
    folder = file.path.parent if file else None
    for name in [*given, *params]:
        if name in given and isinstance(params.get(name, {}), dict) and is_classic(located(str(name), folder)):
            continue
        known = [other for other in AUTO_FAMILIES if other in given] or AUTO_FAMILIES
        raise InputError(
            f"{where}: `auto` takes its space and params by family, and has no '{name}'. {did_you_mean(name, known)}"
        )
    searched = {located(name, folder): own for name, own in given.items()}
    return searched, {located(name, folder): own for name, own in params.items()}


def _ranges(
    name: str, searched: Any, fixed: dict[str, Any], source: str, where: str, target: Target
) -> dict[str, Range]:
    family(name, target).resolve(fixed, where)
    if searched is None:
        searched = _own_space(name, source, target)
    if not isinstance(searched, Mapping):
        raise InputError(f"{source}: a space has parameters as its keys, such as `C: {{log: [0.01, 10]}}`.")
    ranges = {key: Range.parse(given, f"{source}: {key}") for key, given in searched.items() if key not in fixed}
    for key, allowed in ranges.items():
        for value in allowed.ends:
            family(name, target).resolve(fixed | {key: value}, f"{source}: {without_folder(name)}")
    return ranges


def _own_space(name: str, source: str, target: Target) -> Any:
    if name in built_in_families():
        for_this_target = PACKAGE / "search_spaces" / f"{name}.{target.kind}.yaml"
        return read_yaml(for_this_target if for_this_target.is_file() else for_this_target.with_name(f"{name}.yaml"))
    if family(name).search_space is None:
        raise InputError(
            f"{source}: searching {without_folder(name)} needs a `space`: a YAML file with a range for each "
            "parameter, such as `C: {log: [0.01, 10]}`."
        )
    return family(name).search_space
