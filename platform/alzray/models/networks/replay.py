"""A training step as a CUDA graph. The host then launches one call, where it launched hundreds of short kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import nn

from alzray.basics.device import default_device

Step = Callable[..., Sequence[torch.Tensor]]  # it takes tensors, and leaves gradients on the parameters


@dataclass(frozen=True)
class _Recording:
    """The graph always reads and writes the same memory, which is that of these tensors."""

    graph: torch.cuda.CUDAGraph
    given: list[torch.Tensor]
    results: Sequence[torch.Tensor]
    gradients: list[torch.Tensor | None]


class Replayer:
    """Records a step once for each shape of its tensors. Only their values may differ from one step to the next."""

    is_on: ClassVar[bool] = True  # in this process

    @classmethod
    def is_in_use(cls) -> bool:
        return cls.is_on and default_device().type == "cuda"

    def __init__(self, parameters: list[nn.Parameter], generator: torch.Generator) -> None:
        """The steps may draw from `generator`, and from torch's default one."""
        self._parameters = parameters
        self._generator = generator
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, step: Step, given: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        """As `step(*given)`, which must have run before on these shapes. The next call overwrites the results."""
        shapes = tuple(tensor.shape for tensor in given)
        if shapes not in self._recordings:
            self._recordings[shapes] = self._record(step, given)
        recording = self._recordings[shapes]
        for place, tensor in zip(recording.given, given, strict=True):
            place.copy_(tensor)
        recording.graph.replay()
        for parameter, gradient in zip(self._parameters, recording.gradients, strict=True):
            parameter.grad = gradient
        return recording.results

    def _record(self, step: Step, given: Sequence[torch.Tensor]) -> _Recording:
        places = [tensor.clone() for tensor in given]
        graph = torch.cuda.CUDAGraph()
        if torch.__version__ < "2.15":  # later ones find the generator themselves
            graph.register_generator_state(self._generator)
        # In the default mode, a thread that pins the next batch meanwhile would spoil the recording.
        with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            results = step(*places)
        return _Recording(graph, places, results, [parameter.grad for parameter in self._parameters])
