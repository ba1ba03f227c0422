"""The samples of a set of visits, in batches on the device."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from alzray.basics.device import default_device
from alzray.basics.errors import InputError
from alzray.cohort.visits import Arrays
from alzray.models.networks.net import Batch
from alzray.models.networks.resident import RESIDENT, Halved

_BATCHES_AHEAD = 3
_TINY = 1 / 16
_VOLUMES_TO_SIZE_UP = 16

Stream = Iterator[tuple[Batch, torch.Tensor]]  # inputs and targets


class Dataset(Protocol):
    """What the training loop needs of its data."""

    weights: np.ndarray  # of each sample in the loss

    def __len__(self) -> int: ...

    def augmented_stream(self, batches: Sequence[np.ndarray], seeds: np.ndarray) -> Stream:
        """Yields the samples at each set of indices, on the device. Sample `i` is varied by `seeds[i]` alone."""


@dataclass
class Samples:
    """Each slice or window is a sample; with `as_channels`, all of a visit's slices make one."""

    arrays: list[Arrays]
    table: np.ndarray | None
    as_channels: bool
    prepare: Callable[[torch.Tensor], torch.Tensor]
    preparation: Hashable  # tells one `prepare` from another
    augment: Callable[[torch.Tensor, Sequence[int]], torch.Tensor]
    labels: np.ndarray
    visit_weights: np.ndarray
    gain: float = 1.0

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

    def shapes(self) -> list[list[int]]:
        """Of one sample of each array input, and then of the table if there is one."""
        shapes = [list(self._read(arrays, 0).shape) for arrays in self.arrays]
        if self.table is not None:
            shapes.append(list(self.table.shape[1:]))
        return shapes

    def gain_if_tiny(self) -> float:
        """The power of two that brings the volumes' peaks near 1 if they are all far smaller, and else 1.

        Values such as diffusivities in mm²/s would drown in the first layer's bias.
        """
        peak = 0.0
        for index in np.unique(np.linspace(0, len(self) - 1, _VOLUMES_TO_SIZE_UP).astype(int)):
            peak = max(peak, float(self._read(self.arrays[0], index).abs().max()))
            if peak >= _TINY:
                return 1.0
        return 2.0 ** -math.frexp(peak)[1]

    def stream(self, batches: Sequence[np.ndarray]) -> Stream:
        """For training. Samples are rounded to half precision whether they are kept on the device or not."""
        return self._stream(batches, self._halved, self._joined)

    def exact_stream(self, batches: Sequence[np.ndarray]) -> Iterator[Batch]:
        """For predictions, which see each sample once."""

        def read(arrays: Arrays, indices: np.ndarray) -> torch.Tensor:
            return _pinned(_stacked([self._read(arrays, index) for index in indices]))

        for batch, _ in self._stream(batches, read, lambda arrays, indices, read: _moved(read)):
            yield batch

    def augmented_stream(self, batches: Sequence[np.ndarray], seeds: np.ndarray) -> Stream:
        for indices, (batch, targets) in zip(batches, self.stream(batches), strict=True):
            own_seeds = seeds[indices].tolist()
            yield Batch([self.augment(array, own_seeds) for array in batch.arrays], batch.table), targets

    def _stream[T](
        self,
        batches: Sequence[np.ndarray],
        read: Callable[[Arrays, np.ndarray], T],
        on_device: Callable[[Arrays, np.ndarray, T], torch.Tensor],
    ) -> Stream:
        """`read` runs ahead in other threads, and `on_device` then makes one input's batch of what it gave."""
        labels = by_batch(self.labels[self.visit_of], batches)
        tables = None if self.table is None else by_batch(self.table[self.visit_of], batches)
        arrived = _ahead(lambda indices: [read(arrays, indices) for arrays in self.arrays], batches)
        for number, (indices, by_input) in enumerate(zip(batches, arrived, strict=True)):
            tensors = [on_device(arrays, indices, own) for arrays, own in zip(self.arrays, by_input, strict=True)]
            if self.gain != 1:
                tensors[0] = tensors[0] * self.gain
            yield Batch(tensors, tables[number] if tables else None), labels[number]

    def _halved(self, arrays: Arrays, indices: np.ndarray) -> list[Halved]:
        samples = []
        for index in indices:
            sample = RESIDENT.get(self._key(arrays, index))
            if sample is None:
                sample = Halved.of(self._read(arrays, index))
                sample = Halved(_pinned(sample.values), sample.scale)
            samples.append(sample)
        return samples

    def _joined(self, arrays: Arrays, indices: np.ndarray, samples: list[Halved]) -> torch.Tensor:
        samples = [Halved(_moved(sample.values), sample.scale) for sample in samples]
        for index, sample in zip(indices, samples, strict=True):
            RESIDENT.offer(self._key(arrays, index), sample)
        batch = _stacked([sample.values for sample in samples]).float()
        for row, sample in zip(batch, samples, strict=True):
            row.mul_(sample.scale)
        return batch

    def _key(self, arrays: Arrays, index: int) -> Hashable:
        """A file's folder in the cache is named by what made it, so its path stands for its content."""
        place = None if self.as_channels else int(self.within[index])
        return arrays.files[self.visit_of[index]], place, self.preparation

    def _read(self, arrays: Arrays, index: int) -> torch.Tensor:
        array = arrays[self.visit_of[index]]
        if not self.as_channels:
            array = array[self.within[index]][None]
        return self.prepare(torch.from_numpy(np.array(array, dtype=np.float32)))


def by_batch(values: np.ndarray, batches: Sequence[np.ndarray]) -> Sequence[torch.Tensor]:
    """The rows of `values` for each batch. They go to the device together, since a step would wait for its own."""
    if not len(batches):
        return []
    rows = torch.as_tensor(values[np.concatenate(batches)], device=default_device())
    return rows.split([len(batch) for batch in batches])


def in_batches(indices: np.ndarray, size: int) -> list[np.ndarray]:
    return [indices[start : start + size] for start in range(0, len(indices), size)]


def results_in_order[T](submitted: Iterator[Future[T]], most_ahead: int) -> Iterator[T]:
    """`submitted` starts each piece of work as it is asked for it, so only `most_ahead` wait behind a result."""
    ahead: deque[Future[T]] = deque()
    for future in submitted:
        ahead.append(future)
        if len(ahead) > most_ahead:
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()


def _ahead[T](read: Callable[[np.ndarray], T], batches: Iterable[np.ndarray]) -> Iterator[T]:
    """The next few batches are read meanwhile, and no more, so memory stays flat."""
    device = default_device()

    def use_own_gpu() -> None:
        if device.type == "cuda":  # a new thread would pin its memory through the node's first GPU
            torch.cuda.set_device(device)

    with ThreadPoolExecutor(_BATCHES_AHEAD, initializer=use_own_gpu) as pool:
        yield from results_in_order((pool.submit(read, indices) for indices in batches), _BATCHES_AHEAD)


def _stacked(samples: list[torch.Tensor]) -> torch.Tensor:
    if len({sample.shape for sample in samples}) > 1:
        raise InputError("a network's pictures come in different sizes. Set the image input's `side`.")
    return torch.stack(samples)


def _pinned(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.pin_memory() if default_device().type == "cuda" else tensor


def _moved(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(default_device(), non_blocking=True)
