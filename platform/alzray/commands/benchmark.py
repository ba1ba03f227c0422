"""`alzray benchmark`: how fast each accelerated path is here, and whether a GPU gives the CPU's results."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from alzray.audio.whisper_weights import recogniser_folder
from alzray.audio.yamnet_weights import yamnet_weights
from alzray.basics.digests import content_digest
from alzray.basics.errors import InputError
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.jobs import SharedWeights
from alzray.sizing.measuring import Measure, Measured
from alzray.store.place import Place


@dataclass(frozen=True)
class Benchmark:
    cpus: float
    gpus: float
    table: pd.DataFrame
    disagreeing: list[str]  # the paths whose results on a GPU are too far from the CPU's
    has_idle_gpus: bool = False  # whether torch could not use a GPU that it was given


def benchmark(yamnet: Path | None = None, speech_model: Path | None = None, recogniser: str | None = None) -> Benchmark:
    """The pretrained models are timed only if their weights are given."""
    cache = Cache.default()
    if yamnet:
        yamnet = yamnet_weights(Place.of(yamnet).fetch())
    job = Measure(
        on_gpu=False,
        yamnet=_shared(yamnet, cache),
        speech_model=_shared(speech_model, cache),
        recogniser=_shared(recogniser_folder(recogniser) if recogniser else None, cache),
    )
    with Engine(cache.place) as engine:
        capacity = engine.torch_capacity()
        (on_cpu,) = engine.run_jobs("the benchmark of one core", [job], uses_torch=False)
        if not capacity.has_gpus:
            return Benchmark(capacity.total("CPU"), 0, pd.DataFrame(map(_row, on_cpu)), [], not capacity.gpus_work)
        job = replace(job, on_gpu=True)
        (on_gpu,) = engine.run_jobs("the benchmark of one GPU", [job], uses_torch=True)
        (searched,) = engine.run_jobs("the trial of cudnn_search", [replace(job, cudnn_search=True)], uses_torch=True)
    on_gpu += searched
    has_idle_gpus = not capacity.all_gpus_work or not all(found.is_on_gpu for found in on_gpu)
    return Benchmark(capacity.total("CPU"), capacity.total("GPU"), *compared(on_cpu, on_gpu), has_idle_gpus)


def compared(on_cpu: list[Measured], on_gpu: list[Measured]) -> tuple[pd.DataFrame, list[str]]:
    """A GPU may run a path in a second way, whose title then starts with the first one's."""
    rows, disagreeing = [], []
    for found in on_gpu:
        expected = next(own for own in on_cpu if found.title.startswith(own.title))
        difference = found.difference_from(expected)
        if not difference <= found.most_difference:
            disagreeing.append(found.title)
        on_the_gpu = {
            "On one GPU": f"{found.per_second:.3g}",
            "GPU busy": _busy(found),
            "Results differ by": f"{difference:.2%} (limit {found.most_difference:.0%})",
        }
        rows.append(_row(expected) | {"Path": found.title} | on_the_gpu)
    return pd.DataFrame(rows), disagreeing


def _busy(found: Measured) -> str:
    if not found.is_on_gpu:
        return "not used"
    return "unknown" if found.busy_share is None else f"{found.busy_share:.0%}"


def _row(on_cpu: Measured) -> dict[str, str]:
    return {"Path": on_cpu.title, "Rate": f"{on_cpu.unit} a second", "On one core": f"{on_cpu.per_second:.3g}"}


def _shared(weights: Path | None, cache: Cache) -> SharedWeights | None:
    if weights is None:
        return None
    path = Place.of(weights).fetch()
    if not path.exists():
        raise InputError(f"{weights} does not exist. Give the file or folder of the weights.")
    return SharedWeights(path, cache, content_digest(path))
