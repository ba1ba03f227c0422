"""A finished model on disk: `model.json`, its fitted parts, and any pretrained weights that its inputs need."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError
from alzray.basics.files import copy, read_json, write_json
from alzray.basics.versions import Provenance
from alzray.inputs.catalogue import parse_input
from alzray.inputs.contract import ComputedInput, Input
from alzray.inputs.probes import Trained
from alzray.predictor.formats import MODEL_FORMAT, upgraded
from alzray.targets.catalogue import parse_target
from alzray.targets.contract import Head, Target

# Where MLflow puts the parts of a registered model.
BUNDLE_IN_MODEL = "data/bundle"
CODE_IN_MODEL = "code"
REQUIREMENTS_IN_MODEL = "requirements.txt"
_DESCRIPTION = "model.json"


@dataclass(frozen=True)
class Part:
    """A calibrated average of fitted models, or a stack of other parts."""

    head: Head
    folders: tuple[Path, ...] = ()
    members: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bundle:
    name: str
    subject: str | None
    selection: dict[str, Any]  # the study's label, filter and baseline rule, so that a labelled cohort can be scored
    inputs: dict[str, Input]
    trained: dict[str, Trained]  # how each input was made
    parts: dict[str, Part]  # members first; the last gives the answer
    training: dict[str, Any]  # see evaluation/familiarity.py and subjects.py
    missing: dict[str, list[str]]  # by column, the codes that stand for an empty cell

    @functools.cached_property
    def target(self) -> Target:
        return parse_target(self.selection["label"])

    @property
    def head(self) -> Head:
        return next(reversed(self.parts.values())).head

    def save(self, folder: Path) -> None:
        stored = {
            "format": MODEL_FORMAT,
            "name": self.name,
            "subject": self.subject,
            "selection": self.selection,
            "inputs": {name: _saved_input(spec, folder, at) for at, (name, spec) in enumerate(self.inputs.items())},
            "trained": {name: vars(own.provenance) | {"probe": own.probe} for name, own in self.trained.items()},
            "parts": {name: _saved_part(part, folder, at) for at, (name, part) in enumerate(self.parts.items())},
            "training": self.training,
            "missing": self.missing,
        }
        write_json(folder / _DESCRIPTION, stored)

    @classmethod
    def open(cls, folder: Path) -> Bundle:
        if not (folder / _DESCRIPTION).is_file():
            raise InputError(f"{folder}: this is not an alzray model.")
        stored = upgraded(read_json(folder / _DESCRIPTION), folder, pinned_libraries(folder))
        target = parse_target(stored["selection"]["label"])
        trained = {
            name: Trained(Provenance(own["version"], own["libraries"]), own["probe"])
            for name, own in stored["trained"].items()
        }
        return cls(
            name=stored["name"],
            subject=stored["subject"],
            selection=stored["selection"],
            inputs={name: _opened_input(name, spec, folder, trained[name]) for name, spec in stored["inputs"].items()},
            trained=trained,
            parts={name: _opened_part(part, folder, target) for name, part in stored["parts"].items()},
            training=stored["training"],
            missing=stored["missing"],
        )


def beside_bundle(bundle: Path, name: str) -> Path | None:
    """Another part of the registered model that `bundle` lies in, if it lies in one."""
    if not bundle.match(BUNDLE_IN_MODEL):
        return None
    return bundle.parents[1] / name


def pinned_libraries(bundle: Path) -> dict[str, str]:
    """The release of each library that the model was registered with."""
    requirements = beside_bundle(bundle, REQUIREMENTS_IN_MODEL)
    if requirements is None or not requirements.is_file():
        return {}
    pins = (line.partition("==") for line in requirements.read_text(encoding="utf-8").split())
    return {library: release for library, _, release in pins if release}


def _saved_input(spec: Input, folder: Path, position: int) -> dict[str, Any]:
    stored = spec.model_dump(mode="json", exclude_none=True)
    if not isinstance(spec, ComputedInput) or spec.weights_path is None:
        return stored
    weights = spec.weights_path
    if weights.is_file():
        stored["weights"] = f"weights/{position}{weights.suffix}"
        copy(weights, folder / stored["weights"])
    else:
        stored["weights"] = f"weights/{position}"
        for file in spec.weight_files(weights):
            copy(file, folder / stored["weights"] / file.relative_to(weights))
    return stored


def _opened_input(name: str, stored: dict[str, Any], folder: Path, trained: Trained) -> Input:
    if "weights" in stored:
        stored = stored | {"weights": str(folder / stored["weights"])}
    try:
        return parse_input(stored, f"this model's input {name}")
    except InputError as error:
        raise InputError(f"{error} If it is from a plugin, install that: {trained.provenance.pins()}.") from None


def _saved_part(part: Part, folder: Path, position: int) -> dict[str, Any]:
    names = [f"fits/{position}-{at}" for at in range(len(part.folders))]
    for source, name in zip(part.folders, names, strict=True):
        copy(source, folder / name)
    return {"head": vars(part.head), "folders": names, "members": part.members}


def _opened_part(stored: dict[str, Any], folder: Path, target: Target) -> Part:
    folders = tuple(folder / name for name in stored["folders"])
    return Part(target.stored_head(stored["head"]), folders, tuple(stored["members"]))
