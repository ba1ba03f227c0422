"""A study repeated over a grid of settings.

Axes that change only inputs and models are written out inside one study, so that all cells share its folds and
the best cell can be chosen within each. An axis that changes anything else, such as the classes, makes separate
tasks, whose results cannot compete.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from alzray.basics.digests import digest
from alzray.basics.errors import InputError, Problems
from alzray.basics.settings import listed
from alzray.models.catalogue import BEST
from alzray.study.overrides import overridden

MAX_CELLS = 2000
_SECTIONS = ("inputs", "models")

Raw = dict[str, Any]
Axes = dict[str, dict[str, Raw]]  # axis, then label, then dotted keys
Cell = tuple[str, ...]  # one label per axis


@dataclass(frozen=True)
class RawTask:
    name: str | None  # None for a study whose grid makes no tasks
    study: Raw
    axes: Axes  # those that are left to expand inside it


class _Node(NamedTuple):
    """One input or one model."""

    section: str  # "inputs" or "models"
    name: str


def split_into_tasks(study: Raw) -> list[RawTask]:
    axes = _axes(study.get("grid") or {})
    base = {key: value for key, value in study.items() if key != "grid"}
    inner = {name: axis for name, axis in axes.items() if _stays_in_one_study(axis)}
    outer = {name: axis for name, axis in axes.items() if name not in inner}
    if not outer:
        return [RawTask(None, base, inner)]
    tasks = {}
    for cell, variant in variants(base, outer).items():
        name = "-".join(cell)
        if "name" in variant:
            variant["name"] = f"{variant['name']}-{name}"
        tasks[name] = RawTask(name, variant, inner)
    return list(tasks.values())


def require_outside_the_grid(study: Raw, keys: Collection[str]) -> None:
    """A key that an axis sets in every cell cannot be changed for one run."""
    problems = Problems()
    for name, axis in _axes(study.get("grid") or {}).items():
        for key in keys:
            if all(any(f"{key}.".startswith(f"{own}.") for own in settings) for settings in axis.values()):
                problems.append(f"--set {key}: the grid's '{name}' sets this too. Change the grid, or --set grid=null.")
    problems.raise_any()


def variants(study: Raw, axes: Axes) -> dict[Cell, Raw]:
    """The study under each combination of the axes' labels."""
    studies = {}
    for cell in itertools.product(*axes.values()):
        overrides: Raw = {}
        for axis, label in zip(axes.values(), cell, strict=True):
            overrides |= axis[label]
        studies[cell] = overridden(study, overrides)
    return studies


def merged(cells: dict[Cell, Raw], axes: Axes) -> Raw:
    """One study with every cell's inputs and models. What is the same in several cells stands once."""
    first = next(iter(cells.values()))
    if any(set(study[section]) != set(first[section]) for study in cells.values() for section in _SECTIONS):
        raise InputError("grid: every cell must have the same input and model names.")
    nodes = [_Node(section, name) for section in _SECTIONS for name in first[section]]
    deciding_axes = {node: _axes_that_change(node, cells, axes) for node in nodes}

    def labels_of(node: _Node, cell: Cell) -> dict[str, str]:
        return {axis: label for axis, label in zip(axes, cell, strict=True) if axis in deciding_axes[node]}

    def renamed(section: str, reference: str, cell: Cell) -> str:
        name, dot, part = reference.partition(".")
        labels = labels_of(_Node(section, name), cell)
        return f"{name}@{','.join(labels.values())}{dot}{part}" if labels else reference

    sections: dict[str, Raw] = {section: {} for section in _SECTIONS}
    for cell, study in cells.items():
        for node in nodes:
            spec = dict(study[node.section][node.name])
            section, key = _references(spec)
            if isinstance(spec.get(key), str):
                spec[key] = renamed(section, spec[key], cell)
            elif key in spec:
                spec[key] = [renamed(section, reference, cell) for reference in spec[key]]
            if node.section == "models":
                spec["cell"] = labels_of(node, cell)
            sections[node.section][renamed(node.section, node.name, cell)] = spec
    models = sections["models"]
    for name in first["models"]:
        if name not in models:
            models[name] = {"family": BEST, "members": [other for other in models if other.startswith(f"{name}@")]}
    return first | sections


def _stays_in_one_study(axis: dict[str, Raw]) -> bool:
    return all(key.startswith(("inputs.", "models.")) for overrides in axis.values() for key in overrides)


def _references(spec: Raw) -> tuple[str, str]:
    """The section that an input or a model refers to, and the key under which it does."""
    if "members" in spec:
        return "models", "members"
    if "inputs" in spec:
        return "inputs", "inputs"
    return "inputs", "source"


def _fingerprint(node: _Node, study: Raw) -> str:
    """Changes with its own settings, and with those of all that it is made from."""
    spec = study[node.section][node.name]
    section, key = _references(spec)
    made_from = [_Node(section, reference.partition(".")[0]) for reference in listed(spec.get(key, []))]
    return digest(repr(spec), [_fingerprint(other, study) for other in made_from])


def _axes_that_change(node: _Node, cells: dict[Cell, Raw], axes: Axes) -> set[str]:
    fingerprints = {cell: _fingerprint(node, study) for cell, study in cells.items()}
    changing = set()
    for position, (name, axis) in enumerate(axes.items()):
        first_label = next(iter(axis))
        for cell, fingerprint in fingerprints.items():
            at_first_label = (*cell[:position], first_label, *cell[position + 1 :])
            if fingerprint != fingerprints[at_first_label]:
                changing.add(name)
    return changing


def _axes(grid: Any) -> Axes:
    if not isinstance(grid, dict):
        raise InputError(
            "grid: should be dotted keys with lists of values, such as `inputs.sound.order: [hilbert, raster]`."
        )
    axes: Axes = {}
    for key, given in grid.items():
        if isinstance(given, dict) and given and all(isinstance(settings, dict) for settings in given.values()):
            choices = list(given.items())
        elif isinstance(given, list) and given:
            choices = [(value, {key: value}) for value in given]
        else:
            raise InputError(f"grid.{key}: should be a list of values, or labels with the dotted keys that each sets.")
        axes[key] = {_plain_label(label): settings for label, settings in choices}
        if len(axes[key]) < len(choices):
            raise InputError(f"grid.{key}: two of its values have the same label. Give each a label of its own.")
    count = math.prod(map(len, axes.values()))
    if count > MAX_CELLS:
        raise InputError(f"grid: {count:,} cells; the limit is {MAX_CELLS:,}.")
    return axes


def _plain_label(label: object) -> str:
    return re.sub(r"[^\w-]+", "_", str(label)).strip("_") or "none"
