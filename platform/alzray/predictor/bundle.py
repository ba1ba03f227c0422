"""A finished model on disk: `model.json`, its fitted parts, and any pretrained weights that its inputs need."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError
from alzray.basics.files import read_json, write_json
from alzray.inputs.base import Input
from alzray.inputs.kinds import parse_input
from alzray.models.catalogue import load_model
from alzray.models.combine import Head
from alzray.models.contract import Model

MODEL_FORMAT = 2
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
    classes: tuple[str, ...]
    subject: str | None
    selection: dict[str, Any]  # the study's label, filter and baseline rule, so that a labelled cohort can be scored
    inputs: dict[str, Input]
    parts: dict[str, Part]  # members first; the last gives the answer
    training: dict[str, Any]  # see evaluation/familiarity.py and subjects.py
    missing: dict[str, list[str]]  # by column, the codes that stand for an empty cell

    def save(self, folder: Path) -> None:
        inputs, parts = {}, {}
        for position, (name, spec) in enumerate(self.inputs.items()):
            inputs[name] = spec.model_dump(mode="json", exclude={"verdicts"}, exclude_none=True)
            if weights := getattr(spec, "weights", None):
                inputs[name]["weights"] = copied(Path(weights), folder, f"weights/{position}")
        for position, (name, part) in enumerate(self.parts.items()):
            folders = [copied(source, folder, f"fits/{position}-{at}") for at, source in enumerate(part.folders)]
            parts[name] = {"head": asdict(part.head), "folders": folders, "members": part.members}
        write_json(folder / _DESCRIPTION, {"format": MODEL_FORMAT} | vars(self) | {"inputs": inputs, "parts": parts})

    @classmethod
    def open(cls, folder: Path) -> Bundle:
        if not (folder / _DESCRIPTION).is_file():
            raise InputError(f"{folder}: this is not an alzray model.")
        stored = read_json(folder / _DESCRIPTION)
        found = stored.pop("format")
        if found == 1:
            _upgrade_format_1(stored)
        elif found != MODEL_FORMAT:
            raise InputError(
                f"{folder}: the model has format {found}, and this alzray reads up to {MODEL_FORMAT}. Upgrade alzray."
            )
        inputs = {
            name: parse_input(spec | ({"weights": str(folder / spec["weights"])} if "weights" in spec else {}), name)
            for name, spec in stored["inputs"].items()
        }
        parts = {
            name: Part(Head(**part["head"]), tuple(folder / sub for sub in part["folders"]), tuple(part["members"]))
            for name, part in stored["parts"].items()
        }
        return cls(**stored | {"classes": tuple(stored["classes"]), "inputs": inputs, "parts": parts})

    def load_models(self, code: Path | None) -> Mapping[str, list[Model]]:
        """`code` is the folder with the source of the user's own networks."""
        return {name: [load_model(folder, code) for folder in part.folders] for name, part in self.parts.items()}


def _upgrade_format_1(stored: dict[str, Any]) -> None:
    stored["missing"] = {}
    for spec in stored["inputs"].values():
        if spec["kind"] == "hippocampus":
            spec["head_size"] = "scaled_template"


def copied(source: Path, folder: Path, name: str) -> str:
    if source.is_dir():
        shutil.copytree(source, folder / name)
        return name
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, folder / (name + source.suffix))
    return name + source.suffix
