"""The input kinds by name, and the references between inputs."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Mapping
from typing import Any

from alzray.basics.errors import InputError, did_you_mean
from alzray.basics.installed import load_plugin, plugins, require_no_plugin
from alzray.cohort.visits import Form
from alzray.inputs.contract import PLUGIN_GROUP, ComputedInput, Input, reference, split_reference
from alzray.inputs.kinds.grey_matter import GreyMatterInput
from alzray.inputs.kinds.hippocampus import HippocampusInput
from alzray.inputs.kinds.image import ImageInput
from alzray.inputs.kinds.mri import MriInput
from alzray.inputs.kinds.recognised import RecognisedInput
from alzray.inputs.kinds.regions import RegionsInput
from alzray.inputs.kinds.slices import SlicesInput
from alzray.inputs.kinds.sonified import SonifiedInput
from alzray.inputs.kinds.speech import SpeechInput
from alzray.inputs.kinds.table import TableInput
from alzray.inputs.kinds.text import TextInput
from alzray.inputs.kinds.volume import VolumeInput
from alzray.tables.table import normal_name

KINDS: dict[str, type[Input]] = {
    "table": TableInput,
    "mri": MriInput,
    "volume": VolumeInput,
    "image": ImageInput,
    "slices": SlicesInput,
    "sonified": SonifiedInput,
    "hippocampus": HippocampusInput,
    "regions": RegionsInput,
    "grey_matter": GreyMatterInput,
    "speech": SpeechInput,
    "text": TextInput,
    "recognised": RecognisedInput,
}


def kind_names() -> list[str]:
    return [*KINDS, *plugins(PLUGIN_GROUP)]


def input_kind(name: str) -> type[Input]:
    """A built-in kind, or one that an installed package adds."""
    if name in KINDS:
        require_no_plugin(PLUGIN_GROUP, name)
        return KINDS[name]
    if name not in plugins(PLUGIN_GROUP):
        raise InputError(f"there is no kind '{name}'. {did_you_mean(name, kind_names())}")
    kind = load_plugin(PLUGIN_GROUP, name, ComputedInput)  # type: ignore[type-abstract]
    if not hasattr(kind, "version"):
        raise InputError(f"the kind '{name}' must declare `version = 1`, by which its cached results are known.")
    return kind


def parse_input(given: Any, where: str) -> Input:
    name = given.get("kind") if isinstance(given, dict) else None
    if name is None:
        raise InputError(f"{where}.kind: this key is required. {did_you_mean('', kind_names())}")
    try:
        kind = input_kind(str(name))
    except InputError as error:
        raise InputError(f"{where}.kind: {error}") from error.__cause__
    return kind.parse(given, where)


def forms(inputs: Mapping[str, Input]) -> dict[str, Form]:
    """Everything that a model can name among its inputs."""
    return {reference(name, part): form for name, spec in inputs.items() for part, form in spec.parts().items()}


def cohort_columns(inputs: Mapping[str, Input]) -> list[str]:
    """Each stands once, in the first of its spellings."""
    by_name: dict[str, str] = {}
    for spec in inputs.values():
        for column in spec.cohort_columns():
            by_name.setdefault(normal_name(column), column)
    return list(by_name.values())


def source_problems(inputs: Mapping[str, Input]) -> list[str]:
    problems = []
    for name, spec in inputs.items():
        if isinstance(spec, ComputedInput):
            problems += _problems_of_sources(name, spec, inputs)
    made_from = {name: [split_reference(source)[0] for source in spec.sources] for name, spec in inputs.items()}
    try:
        graphlib.TopologicalSorter(made_from).prepare()
    except graphlib.CycleError as error:
        problems.append(f"inputs.{error.args[1][0]}.source: the input is made from itself.")
    return problems


def with_sources(inputs: Mapping[str, Input], references: Iterable[str]) -> dict[str, Input]:
    """The inputs that `references` need, each after its sources."""
    needed: dict[str, Input] = {}
    for wanted in references:
        name = split_reference(wanted)[0]
        needed |= with_sources(inputs, inputs[name].sources)
        needed[name] = inputs[name]
    return needed


def with_helpers(inputs: Mapping[str, Input]) -> dict[str, Input]:
    """`inputs` and those that they need besides, each after its sources."""
    completed = dict(inputs)
    for name, given in inputs.items():
        completed[name], helpers = given.with_helpers(completed)
        completed |= helpers
    return with_sources(completed, completed)


def _problems_of_sources(name: str, spec: ComputedInput, inputs: Mapping[str, Input]) -> list[str]:
    if not spec.sources and not spec.cohort_columns():
        return [f"inputs.{name}.source: name at least one input."]
    kinds = spec.source_kinds()
    candidates = {other: given for other, given in inputs.items() if isinstance(given, ComputedInput)}
    wanted = "an input that is computed from files"
    if kinds is not None:
        candidates = {other: given for other, given in candidates.items() if given.kind in kinds}
        wanted = f"an input of kind {' or '.join(kinds)}"
    allowed = forms(candidates)
    strays = [source for source in spec.sources if source not in allowed]
    if strays:
        return [f"inputs.{name}.source: '{stray}' is not {wanted}. {did_you_mean(stray, allowed)}" for stray in strays]
    problem = spec.source_problem([inputs[split_reference(source)[0]] for source in spec.sources])
    return [f"inputs.{name}: {problem}"] if problem else []
