"""The samples that a worker keeps on its device, in half precision, for all its fits."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import torch

from alzray.basics.device import default_device

_LARGEST_EXPONENT = 14  # half precision ends just below 2 to the 16th
_CPU_BYTES = 1e9  # stands for a GPU's memory; the system already keeps the files themselves in memory
# Shares of a worker's memory on its device.
_WHILE_UNMEASURED = 0.05  # for samples, while the network's own need is unknown
_MOST_FOR_SAMPLES = 0.5
_MOST_IN_ALL = 0.8


@dataclass(frozen=True)
class Halved:
    """A sample in half precision. Its scale is a power of two, so raw intensities of any size keep three digits."""

    values: torch.Tensor
    scale: float

    @classmethod
    def of(cls, sample: torch.Tensor) -> Halved:
        lowest, highest = sample.aminmax()
        _, exponent = math.frexp(max(-float(lowest), float(highest)))
        scale = 2.0 ** (exponent - _LARGEST_EXPONENT)
        return cls(torch.div(sample, scale).half(), scale)


@dataclass
class Resident:
    """Samples are kept until there is no room, and the rest are streamed. Training reads them in turn, so swapping
    one for another would gain nothing.
    """

    gpu_share: float = 1.0  # of the GPU that is this worker's
    _kept: dict[Hashable, Halved] = field(default_factory=dict)
    _bytes: int = 0
    _room_bytes: float = 0
    _step_bytes: dict[Hashable, int] = field(default_factory=dict)  # by network
    _is_first_step: bool = True

    def get(self, key: Hashable) -> Halved | None:
        return self._kept.get(key)

    def offer(self, key: Hashable, sample: Halved) -> None:
        if key not in self._kept and self._bytes + sample.values.nbytes <= self._room_bytes:
            self._kept[key] = sample
            self._bytes += sample.values.nbytes

    def make_way_for(self, network: Hashable) -> None:
        """Call it before training. `network` stands for all that decides how much memory a step takes."""
        self._room_bytes = self._room_beside(network)
        while self._kept and self._bytes > self._room_bytes:
            self._bytes -= self._kept.pop(next(iter(self._kept))).values.nbytes
        self._is_first_step = True

    def note_step_of(self, network: Hashable) -> None:
        """After its second step, what the network leaves free can be filled.

        The first says little of that, since cuDNN's search may take any memory that it finds.
        """
        if self._is_first_step:
            self._is_first_step = False
            _forget_peak()
        elif network not in self._step_bytes:
            self._step_bytes[network] = _peak_bytes()
            self._room_bytes = self._room_beside(network)

    def has_room_for_two_steps_of(self, network: Hashable) -> bool:
        """A recorded step keeps its memory, also while validation takes its own."""
        return self._step_bytes[network] <= (_MOST_IN_ALL - _MOST_FOR_SAMPLES) / 2 * self._device_bytes()

    def _room_beside(self, network: Hashable) -> float:
        total = self._device_bytes()
        if network not in self._step_bytes:
            return _WHILE_UNMEASURED * total
        return min(_MOST_FOR_SAMPLES * total, _MOST_IN_ALL * total - self._step_bytes[network])

    def _device_bytes(self) -> float:
        device = default_device()
        if device.type != "cuda":
            return _CPU_BYTES
        return self.gpu_share * torch.cuda.get_device_properties(device).total_memory


def _forget_peak() -> None:
    if default_device().type == "cuda":
        torch.cuda.reset_peak_memory_stats()


def _peak_bytes() -> int:
    return torch.cuda.max_memory_allocated() if default_device().type == "cuda" else 0


RESIDENT = Resident()  # of this process
