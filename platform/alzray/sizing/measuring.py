"""Timing the accelerated paths on one device."""

from __future__ import annotations

import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from alzray.basics.device import default_device, keep_off_gpus
from alzray.inputs.jobs import Job, SharedWeights

if TYPE_CHECKING:
    from alzray.sizing.paths import AcceleratedPath

_COMPARED_NUMBERS = 100_000
_LOOK_EVERY_S = 0.1
_LEAST_GPU_S = 3  # the driver reports how busy a GPU was over as much as its last second


@dataclass(frozen=True)
class Measured:
    title: str
    unit: str
    per_second: float
    is_on_gpu: bool
    busy_share: float | None  # of that GPU, if its driver tells
    numbers: np.ndarray
    most_difference: float

    def difference_from(self, other: Measured) -> float:
        """As a share of the other's norm."""
        return float(np.linalg.norm(self.numbers - other.numbers) / np.linalg.norm(other.numbers))


@dataclass(frozen=True)
class Measure(Job):
    """Runs every path on one core, or else on the worker's GPU. It returns a `Measured` for each."""

    on_gpu: bool
    yamnet: SharedWeights | None = None
    speech_model: SharedWeights | None = None
    recogniser: SharedWeights | None = None
    # For training alone. It takes a process of its own, since torch does not search for a shape that it has run.
    cudnn_search: bool = False

    @property
    def first_file(self) -> str:
        return "synthetic data"

    def for_any_node(self) -> Measure:
        for weights in filter(None, (self.yamnet, self.speech_model, self.recogniser)):
            weights.share()
        return self

    def run(self) -> list[Measured]:
        if not self.on_gpu:
            keep_off_gpus()
        import torch

        from alzray.sizing.paths import recognition_path, scan_paths, sound_paths, training_path

        torch.set_num_threads(1)
        yamnet, speech_model = (own.on_this_node() if own else None for own in (self.yamnet, self.speech_model))
        with tempfile.TemporaryDirectory() as name:
            training = training_path(Path(name))
            if self.cudnn_search:
                torch.backends.cudnn.benchmark = True
                return [measure(replace(training, title=f"{training.title}, with cudnn_search"))]
            paths = [*scan_paths(Path(name)), *sound_paths(yamnet, speech_model), training]
            if self.recogniser:
                paths.append(recognition_path(self.recogniser.on_this_node()))
            return [measure(path) for path in paths]


def measure(path: AcceleratedPath) -> Measured:
    is_on_gpu = default_device().type == "cuda"
    result = path.work()  # this call also loads the weights
    numbers = np.asarray(path.check() if path.check else result, dtype=np.float64).ravel()
    calls = 0
    with _watching_the_gpu(is_on_gpu) as busy_shares:
        started = time.perf_counter()
        while not calls or (is_on_gpu and time.perf_counter() - started < _LEAST_GPU_S):
            path.work()
            calls += 1
        seconds = time.perf_counter() - started
    compared = numbers[:: len(numbers) // _COMPARED_NUMBERS + 1]
    busy_share = statistics.mean(busy_shares) if busy_shares else None
    per_second = calls * path.count / seconds
    return Measured(path.title, path.unit, per_second, is_on_gpu, busy_share, compared, path.most_difference)


@contextmanager
def _watching_the_gpu(is_on_gpu: bool) -> Iterator[list[float]]:
    """Yields a list that fills with the share of time in which a kernel ran."""
    import torch

    shares: list[float] = []
    if not is_on_gpu:
        yield shares
        return
    finished = threading.Event()

    def watch(device: torch.device) -> None:
        while not finished.wait(_LOOK_EVERY_S):
            shares.append(torch.cuda.utilization(device) / 100)

    thread = threading.Thread(target=watch, args=(default_device(),))
    thread.start()
    try:
        yield shares
    finally:
        finished.set()
        thread.join()
