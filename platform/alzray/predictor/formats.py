"""Bringing the `model.json` of an earlier release to today's format. tests/stored has a sample of each."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError

MODEL_FORMAT = 3
_KINDS_AT_VERSION_2_IN_FORMAT_2 = ("mri", "hippocampus")  # all else, in both earlier formats, was at version 1


def upgraded(stored: dict[str, Any], folder: Path, libraries: Mapping[str, str]) -> dict[str, Any]:
    """`libraries` are the releases in the model's requirements."""
    found = stored.get("format")
    if found == MODEL_FORMAT:
        return stored
    if found not in (1, 2):
        raise InputError(
            f"{folder}: the model has format {found}, and this alzray reads up to {MODEL_FORMAT}. Upgrade alzray."
        )
    trained = {}
    for name, spec in stored["inputs"].items():
        is_version_2 = found == 2 and spec["kind"] in _KINDS_AT_VERSION_2_IN_FORMAT_2
        trained[name] = {"version": "2" if is_version_2 else "1", "libraries": dict(libraries), "probe": None}
    return {"missing": {}} | stored | {"format": MODEL_FORMAT, "trained": trained}
