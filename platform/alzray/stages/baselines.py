"""What a study's networks are compared with: simple models of the measures that the field would take instead."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from alzray.inputs.catalogue import with_sources
from alzray.inputs.contract import Input, name_among
from alzray.models.catalogue import is_network
from alzray.study.spec import Study


@dataclass(frozen=True)
class PlannedBaseline:
    meaning: str
    input: str


def baselines_of(study: Study, inputs: Mapping[str, Input]) -> tuple[dict[str, PlannedBaseline], dict[str, Input]]:
    """The baselines by name, and the inputs that they need and that `inputs` lacks."""
    if not study.controls.baselines:
        return {}, {}
    read_by_networks = [
        used for spec in study.models.values() if spec.inputs and is_network(spec.family) for used in spec.inputs
    ]
    baselines: dict[str, PlannedBaseline] = {}
    added = {}
    for name, spec in with_sources(inputs, read_by_networks).items():
        for baseline in spec.baselines(name):
            if baseline.name in baselines:  # a grid's inputs are variants of the same scans
                continue
            used = name_among(inputs, baseline.input)
            baselines[baseline.name] = PlannedBaseline(baseline.meaning, used)
            if used not in inputs:
                added[used] = baseline.input
    return baselines, added
