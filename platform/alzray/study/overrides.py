"""Changing a study by dotted keys, as `--set` and the grid do."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from alzray.basics.errors import InputError
from alzray.basics.text import parse_yaml


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    overrides = {}
    for assignment in assignments:
        key, _, value = assignment.partition("=")
        if not key.strip() or not value.strip():
            raise InputError(f"--set {assignment}: write it as key=value, such as evaluation.seed=1 or match=null.")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def overridden(study: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `study` with each dotted key set; null removes it."""
    study = unshared(study)
    for key, value in overrides.items():
        *parents, last = str(key).split(".")
        node = study
        for depth, part in enumerate(parents, start=1):
            # An empty section switches its feature on, so a removal must not make one.
            node = node.get(part, {}) if value is None else node.setdefault(part, {})
            if not isinstance(node, dict):
                raise InputError(f"{key}: {'.'.join(parents[:depth])} has no keys under it; set it as a whole.")
        if parents == ["evaluation", "test"] and value is not None:
            node.clear()  # the schemes exclude each other
        if value is None:
            node.pop(last, None)
        else:
            node[last] = copy.deepcopy(value)
    return study


def unshared(value: Any) -> Any:
    """A deep copy in which YAML aliases are separate values, so that changing one leaves the others."""
    if isinstance(value, Mapping):
        return {str(key): unshared(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [unshared(item) for item in value]
    return value
