"""Search spaces: YAML files that give each searched parameter a range or a list."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from alzray.basics.digests import PACKAGE
from alzray.basics.errors import InputError, Problems, did_you_mean
from alzray.basics.settings import Settings
from alzray.basics.text import read_yaml
from alzray.models.catalogue import THIRTEEN, family
from alzray.models.own_code import without_folder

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
        if not self.choice and (self.ends[0] > self.ends[1] or ((self.log or self.log_integer) and self.ends[0] <= 0)):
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
        return type(low)(min(max(value, low), high)) if isinstance(value, int | float) else low


@dataclass(frozen=True)
class Space:
    """Ranges and fixed parameters by family. Only `auto` has more than one family."""

    ranges: dict[str, dict[str, Range]]
    fixed: dict[str, dict[str, Any]]

    def described(self) -> str:
        """The same wherever the user's code lies."""
        ranges, fixed = (
            {without_folder(name): own for name, own in part.items()} for part in (self.ranges, self.fixed)
        )
        return repr(Space(ranges, fixed))

    def starting_points(self) -> list[dict[str, Any]]:
        """As Optuna's parameters: each family's defaults, then the first family's other choices, one at a time."""
        starts = []
        for name, ranges in self.ranges.items():
            defaults = family(name).resolve(self.fixed[name])
            starts.append(
                {_FAMILY: name} | {f"{name}.{key}": r.nearest(defaults.get(key)) for key, r in ranges.items()}
            )
        first = next(iter(self.ranges))
        choices = [(f"{first}.{key}", at) for key, r in self.ranges[first].items() for at in range(len(r.choice or []))]
        return starts + [starts[0] | {key: at} for key, at in choices if starts[0][key] != at]

    def suggest(self, trial: Any) -> tuple[str, dict[str, Any]]:
        name = trial.suggest_categorical(_FAMILY, list(self.ranges))
        return name, self.fixed[name] | {key: r.suggest(trial, f"{name}.{key}") for key, r in self.ranges[name].items()}


def load_space(family_name: str, params: Mapping[str, Any], file: Path | None, where: str) -> Space:
    """For `auto`, the file and `params` are keyed by family. A parameter in `params` is fixed, not searched."""
    if family_name == "auto":
        given = read_yaml(file) if file else dict.fromkeys(THIRTEEN)
        fixed = dict(params)
    else:
        given, fixed = {family_name: read_yaml(file) if file else None}, {family_name: dict(params)}
    if not isinstance(given, dict) or not given:
        raise InputError(f"{file}: a space for `auto` has families as its keys.")
    problems, ranges = Problems(), {}
    for name in [*given, *fixed] if family_name == "auto" else []:
        if name not in THIRTEEN or name not in given or not isinstance(fixed.get(name, {}), dict):
            known = [other for other in THIRTEEN if other in given] or THIRTEEN
            raise InputError(
                f"{where}: `auto` takes its space and params by family, and has no '{name}'. "
                f"{did_you_mean(name, known)}"
            )
    for name, searched in given.items():
        with problems.collecting():
            ranges[name] = _ranges(name, searched, fixed.setdefault(name, {}), str(file or where), f"{where}.params")
    problems.raise_any()
    return Space(ranges, fixed)


def _ranges(name: str, searched: Any, fixed: dict[str, Any], source: str, where: str) -> dict[str, Range]:
    family(name).resolve(fixed, where)
    if searched is None:
        if ":" in name:
            raise InputError(f"{source}: searching your own network needs a `space`.")
        searched = read_yaml(PACKAGE / "search_spaces" / f"{name}.yaml")
    if not isinstance(searched, dict):
        raise InputError(f"{source}: a space has parameters as its keys, such as `C: {{log: [0.01, 10]}}`.")
    ranges = {key: Range.parse(given, f"{source}: {key}") for key, given in searched.items() if key not in fixed}
    for key, allowed in ranges.items():
        for value in allowed.ends:
            family(name).resolve(fixed | {key: value}, f"{source}: {name}")
    return ranges
