"""The input kinds by name, and the references between inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from alzray.basics.errors import InputError, did_you_mean
from alzray.cohort.visits import Form
from alzray.inputs.base import MAIN, DerivedInput, Input, split_reference
from alzray.inputs.hippocampus import HippocampusInput
from alzray.inputs.image import ImageInput
from alzray.inputs.mri import MriInput
from alzray.inputs.slices import SlicesInput
from alzray.inputs.sonified import SonifiedInput
from alzray.inputs.speech import SpeechInput
from alzray.inputs.table import TableInput
from alzray.inputs.volume import VolumeInput

KINDS: dict[str, type[Input]] = {
    "table": TableInput,
    "mri": MriInput,
    "volume": VolumeInput,
    "image": ImageInput,
    "slices": SlicesInput,
    "sonified": SonifiedInput,
    "hippocampus": HippocampusInput,
    "speech": SpeechInput,
}


def parse_input(given: Any, where: str) -> Input:
    kind = given.get("kind") if isinstance(given, dict) else None
    if kind is None:
        raise InputError(f"{where}.kind: this key is required. {did_you_mean('', KINDS)}")
    if str(kind) not in KINDS:
        raise InputError(f"{where}.kind: there is no kind '{kind}'. {did_you_mean(kind, KINDS)}")
    return KINDS[kind].parse(given, where)


def reference(name: str, part: str) -> str:
    return name if part == MAIN else f"{name}.{part}"


def forms(inputs: Mapping[str, Input]) -> dict[str, Form]:
    """Everything that a model can name among its inputs."""
    return {reference(name, part): form for name, spec in inputs.items() for part, form in spec.parts().items()}


def source_problems(inputs: Mapping[str, Input]) -> list[str]:
    problems = []
    for name, spec in inputs.items():
        if isinstance(spec, DerivedInput):
            allowed = forms({other: given for other, given in inputs.items() if given.kind in spec.SOURCE_KINDS})
            if spec.source not in allowed:
                kinds, hint = " or ".join(spec.SOURCE_KINDS), did_you_mean(spec.source, allowed)
                problems.append(f"inputs.{name}.source: '{spec.source}' is not an input of kind {kinds}. {hint}")
            elif spec.kind == "hippocampus" and _is_normalised(inputs[split_reference(spec.source)[0]]):
                problems.append(
                    f"inputs.{name}: volumes cannot be measured on scans that are already in MNI space. "
                    "Use the raw scans."
                )
    return problems


def _is_normalised(spec: Input) -> bool:
    return isinstance(spec, MriInput) and spec.registration == "none"


def with_sources(inputs: Mapping[str, Input], references: Iterable[str]) -> dict[str, Input]:
    """The inputs that `references` need, each after its source."""
    needed: dict[str, Input] = {}
    for name in (split_reference(wanted)[0] for wanted in references):
        spec = inputs[name]
        if isinstance(spec, DerivedInput):
            needed |= with_sources(inputs, [spec.source])
        needed[name] = spec
    return needed
