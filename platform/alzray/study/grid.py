"""A study repeated over a grid of settings.

Axes that change only inputs and models are written out inside one study, so that all cells share its folds and
the best cell can be chosen within each. An axis that changes anything else, such as the classes, makes separate
tasks, whose results cannot compete.
"""

from __future__ import annotations

import itertools
import math
import re
from typing import Any

from alzray.basics.digests import digest
from alzray.basics.errors import InputError
from alzray.basics.settings import listed
from alzray.study.overrides import overridden

MAX_CELLS = 2000
Raw = dict[str, Any]
Axes = dict[str, dict[str, Raw]]  # axis, then label, then dotted keys
Cell = tuple[str, ...]  # one label per axis


def split_into_tasks(study: Raw) -> dict[str, tuple[Raw, Axes]]:
    """Each task's study and the axes left to expand in it. A study without tasks has one, named ""."""
    axes = _axes(study.get("grid") or {})
    base = {key: value for key, value in study.items() if key != "grid"}
    inner = {
        name: axis
        for name, axis in axes.items()
        if all(key.startswith(("inputs.", "models.")) for settings in axis.values() for key in settings)
    }
    outer = {name: axis for name, axis in axes.items() if name not in inner}
    tasks = {"-".join(cell): variant for cell, variant in variants(base, outer).items()}
    return {
        label: (task | {"name": f"{task['name']}-{label}"} if label and "name" in task else task, inner)
        for label, task in tasks.items()
    }


def variants(study: Raw, axes: Axes) -> dict[Cell, Raw]:
    return {
        cell: overridden(
            study, {k: v for axis, label in zip(axes.values(), cell, strict=True) for k, v in axis[label].items()}
        )
        for cell in itertools.product(*axes.values())
    }


def merged(cells: dict[Cell, Raw], axes: Axes) -> Raw:
    """One study with every cell's inputs and models. What is the same in several cells stands once."""
    first = next(iter(cells.values()))
    if any(set(study[part]) != set(first[part]) for study in cells.values() for part in ("inputs", "models")):
        raise InputError("grid: every cell must have the same input and model names.")
    places = {(part, name): _places(cells, axes, part, name) for part in ("inputs", "models") for name in first[part]}

    def renamed(part: str, reference: str, cell: Cell) -> str:
        name, dot, rest = reference.partition(".")
        place = places[part, name][cell]
        return f"{name}@{','.join(place.values())}{dot}{rest}" if place else reference

    inputs: Raw = {}
    models: Raw = {}
    for cell, study in cells.items():
        for name, spec in study["inputs"].items():
            source = {"source": renamed("inputs", spec["source"], cell)} if "source" in spec else {}
            inputs[renamed("inputs", name, cell)] = spec | source
        for name, spec in study["models"].items():
            part, key = _dependencies(spec)
            references = [renamed(part, reference, cell) for reference in listed(spec[key])]
            models[renamed("models", name, cell)] = spec | {key: references, "cell": places["models", name][cell]}
    for name in first["models"]:
        if name not in models:
            models[name] = {"family": "best", "members": [other for other in models if other.startswith(f"{name}@")]}
    return first | {"inputs": inputs, "models": models}


def _dependencies(spec: Raw) -> tuple[str, str]:
    return ("models", "members") if "members" in spec else ("inputs", "inputs" if "inputs" in spec else "source")


def _places(cells: dict[Cell, Raw], axes: Axes, part: str, name: str) -> dict[Cell, dict[str, str]]:
    """For each cell, its labels on those axes that make a difference to `name`."""

    def identity(study: Raw, part: str, name: str) -> str:
        spec = study[part][name]
        other, key = _dependencies(spec)
        return digest(
            repr(spec), [identity(study, other, used.partition(".")[0]) for used in listed(spec.get(key, []))]
        )

    identities = {cell: identity(study, part, name) for cell, study in cells.items()}
    matters = [
        any(found != identities[(*cell[:at], next(iter(axis)), *cell[at + 1 :])] for cell, found in identities.items())
        for at, axis in enumerate(axes.values())
    ]
    return {
        cell: {axis: label for axis, label, counts in zip(axes, cell, matters, strict=True) if counts} for cell in cells
    }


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
        axes[key] = {re.sub(r"[^\w-]+", "_", str(label)).strip("_") or "none": settings for label, settings in choices}
        if len(axes[key]) < len(choices):
            raise InputError(f"grid.{key}: two of its values have the same label. Give each a label of its own.")
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise InputError(f"grid: {count:,} cells; the limit is {MAX_CELLS:,}.")
    return axes
