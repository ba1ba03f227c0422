"""Whether today's code gives a stored model the inputs that it was trained on.

A model stores the version of each input, the releases of its libraries, and a probe: a few hundred numbers from what
the input made of a synthetic example. If a library has changed since, the example is computed again and compared.
"""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from alzray.basics.digests import digest
from alzray.basics.errors import BadFile, InputError
from alzray.basics.files import read_json, write_json
from alzray.basics.progress import say
from alzray.basics.versions import Provenance
from alzray.cohort.visits import Form, pooled
from alzray.inputs.cache import Cache
from alzray.inputs.catalogue import with_sources
from alzray.inputs.contract import ComputedInput, Input, Output, Raw, Source, split_reference
from alzray.store.record import Record

_TOLERANCE = 0.02  # of each number's size plus a typical one's; see docs/measurements.md for other processors
_OUTLIERS = 5  # of a scan's 512 numbers, since rounding can move voxels across the edge of its mask

Probe = dict[str, list[float]]  # by part


@dataclass(frozen=True)
class Trained:
    """How an input was made when a model was trained."""

    provenance: Provenance
    probe: Probe | None = None


class Examples:
    """What each of `inputs` makes of its synthetic example."""

    def __init__(self, inputs: Mapping[str, Input]) -> None:
        self._inputs = {name: spec.for_example() for name, spec in inputs.items() if isinstance(spec, ComputedInput)}
        self._outputs: dict[str, Output | None] = {}

    def probe(self, name: str) -> Probe | None:
        """None for an input that has no example, or whose settings do not suit it."""
        output = self._output(name) if name in self._inputs else None
        if output is None:
            return None
        parts = [part for part in self._inputs[name].parts() if part in output.arrays]
        return {part: _rounded(pooled(np.asarray(output.arrays[part]))) for part in parts}

    def cached_probe(self, name: str, cache: Cache) -> Probe | None:
        if name not in self._inputs:
            return None
        record = Record(cache.section("probes") / self._key(name))
        if not record.exists():
            with record.writing() as folder:
                write_json(folder / "probe.json", self.probe(name))
        probe: Probe | None = read_json(record.fetch() / "probe.json")
        return probe

    def outliers(self, name: str) -> dict[str, int]:
        """By part, how many numbers of a probe may change by any amount."""
        if name not in self._inputs:
            return {}
        behind = with_sources(self._inputs, [name])
        if not any(self._inputs[source].FINDS_A_MASK for source in behind):
            return {}
        parts = self._inputs[name].parts()
        return {part: _OUTLIERS for part, form in parts.items() if form in (Form.VOLUME, Form.PICTURE)}

    def _key(self, name: str) -> str:
        spec = self._inputs[name]
        sources = [(self._key(source), part) for source, part in map(split_reference, spec.sources)]
        return digest(spec.fingerprint(), sources)

    def _output(self, name: str) -> Output | None:
        if name not in self._outputs:
            self._outputs[name] = self._computed(self._inputs[name])
        return self._outputs[name]

    def _computed(self, spec: ComputedInput) -> Output | None:
        sources = []
        for source, part in map(split_reference, spec.sources):
            output = self._output(source)
            if output is None:
                return None
            sources.append(Source(output, part))
        with tempfile.TemporaryDirectory() as folder:
            files = spec.example_files(Path(folder))
            if spec.cohort_columns() and not files:
                return None
            try:
                return spec.compute(Raw(files, sources))
            except BadFile:
                return None


def as_trained_today(inputs: Mapping[str, Input], cache: Cache) -> dict[str, Trained]:
    """What a model that is registered now must remember of its inputs."""
    examples = Examples(inputs)
    trained = {}
    for name, spec in inputs.items():
        provenance = spec.provenance()
        trained[name] = Trained(provenance, examples.cached_probe(name, cache) if provenance.libraries else None)
    return trained


def as_the_model_knew_them(inputs: Mapping[str, Input], trained: Mapping[str, Trained]) -> dict[str, Input]:
    """A stored model's inputs, set up to give what they gave in training. It raises `InputError` if one cannot."""
    restored = {name: _at_version(name, spec, trained[name].provenance) for name, spec in inputs.items()}
    examples = Examples(restored)
    for name, spec in restored.items():
        then = trained[name]
        changes = ", ".join(then.provenance.library_changes(spec.provenance()))
        if not changes:
            continue
        if then.probe is None:
            say(
                f"Caution: since this model was trained, {changes}. "
                f"It holds no probe, so it cannot be checked that its input '{name}' is still the same."
            )
        elif not probes_agree(then.probe, examples.probe(name), examples.outliers(name)):
            raise InputError(
                f"this model cannot be given its input '{name}' as in training: {changes}, and a synthetic example "
                f"now comes out otherwise. {then.provenance.remedy()}"
            )
    return restored


def probes_agree(stored: Probe, today: Probe | None, outliers: Mapping[str, int]) -> bool:
    return today is not None and largest_difference(stored, today, outliers) <= _TOLERANCE


def largest_difference(stored: Probe, today: Probe, outliers: Mapping[str, int]) -> float:
    """Each difference counts against its number's size plus a typical one's, so that numbers near 0 do not decide."""
    largest = 0.0
    for part, numbers in stored.items():
        if len(today.get(part, [])) != len(numbers):
            return np.inf
        sizes = np.abs(numbers)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
        differences = np.sort(np.abs(np.subtract(today[part], numbers)) / (sizes + typical))
        largest = max(largest, float(differences[-1 - min(outliers.get(part, 0), len(numbers) // 100)]))
    return largest


def _at_version(name: str, spec: Input, then: Provenance) -> Input:
    today = spec.provenance().version
    if then.version == today:
        return spec
    restored = spec.as_of(then.version)
    if restored is None:
        raise InputError(
            f"this model cannot be given its input '{name}' as in training: it was trained on version {then.version} "
            f"of the kind {spec.kind}, and version {today} is installed. {then.remedy()}"
        )
    return restored


def _rounded(numbers: np.ndarray) -> list[float]:
    return [float(f"{number:.5g}") for number in np.nan_to_num(numbers)]
