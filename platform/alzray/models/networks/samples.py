"""The samples of a set of visits, streamed from the cache in batches."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from alzray.basics.device import default_device
from alzray.basics.errors import InputError
from alzray.cohort.visits import Arrays
from alzray.models.networks.net import Batch

_BATCHES_AHEAD = 3


class Dataset(Protocol):
    """What the training loop needs of its data."""

    weights: np.ndarray  # of each sample in the loss

    def __len__(self) -> int: ...

    def read(self, indices: np.ndarray) -> tuple[Batch, torch.Tensor]:
        """The inputs and targets of some samples, on the CPU."""

    def augmented(self, batch: Batch, targets: torch.Tensor, seeds: Sequence[int]) -> tuple[Batch, torch.Tensor]: ...


@dataclass
class Samples:
    """Each slice or window is a sample; with `as_channels`, all of a visit's slices make one."""

    arrays: list[Arrays]
    table: np.ndarray | None
    as_channels: bool
    prepare: Callable[[torch.Tensor], torch.Tensor]
    augment: Callable[[torch.Tensor, Sequence[int]], torch.Tensor]
    labels: np.ndarray
    visit_weights: np.ndarray

    def __post_init__(self) -> None:
        first = self.arrays[0]
        if self.as_channels:
            counts = np.ones(len(first), dtype=int)
        else:
            counts = np.array([len(first[visit]) for visit in range(len(first))])
        self.visit_of = np.repeat(np.arange(len(counts)), counts)
        self.within = np.concatenate([np.arange(count) for count in counts])  # each sample's place in its visit
        self.weights = (self.visit_weights / counts)[self.visit_of]  # a long recording counts as one

    def __len__(self) -> int:
        return len(self.visit_of)

    def read(self, indices: np.ndarray) -> tuple[Batch, torch.Tensor]:
        visits = self.visit_of[indices]
        tensors = [self._read_input(arrays, indices) for arrays in self.arrays]
        table = None if self.table is None else torch.from_numpy(self.table[visits])
        return Batch(tensors, table), torch.from_numpy(self.labels[visits])

    def augmented(self, batch: Batch, targets: torch.Tensor, seeds: Sequence[int]) -> tuple[Batch, torch.Tensor]:
        return Batch([self.augment(array, seeds) for array in batch.arrays], batch.table), targets

    def _read_input(self, arrays: Arrays, indices: np.ndarray) -> torch.Tensor:
        samples = []
        for visit, place in zip(self.visit_of[indices], self.within[indices], strict=True):
            array = arrays[visit]
            if not self.as_channels:
                array = array[place : place + 1]
            sample = torch.from_numpy(np.array(array, dtype=np.float32))
            samples.append(self.prepare(sample))
        if len({sample.shape for sample in samples}) > 1:
            raise InputError("a network's pictures come in different sizes. Set the image input's `side`.")
        return torch.stack(samples)


def stream(dataset: Dataset, batches: Iterable[np.ndarray]) -> Iterator[tuple[Batch, torch.Tensor]]:
    """Yields batches on the device. The next few are read meanwhile, and no more, so memory stays flat."""
    device = default_device()

    def moved(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor

    def arrived(reading: Future[tuple[Batch, torch.Tensor]]) -> tuple[Batch, torch.Tensor]:
        batch, targets = reading.result()
        table = None if batch.table is None else moved(batch.table)
        return Batch([moved(array) for array in batch.arrays], table), moved(targets)

    with ThreadPoolExecutor(_BATCHES_AHEAD) as pool:
        ahead: deque[Future[tuple[Batch, torch.Tensor]]] = deque()
        for indices in batches:
            ahead.append(pool.submit(dataset.read, indices))
            if len(ahead) > _BATCHES_AHEAD:
                yield arrived(ahead.popleft())
        while ahead:
            yield arrived(ahead.popleft())


def in_batches(indices: np.ndarray, size: int) -> list[np.ndarray]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]
