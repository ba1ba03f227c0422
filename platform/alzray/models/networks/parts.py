"""A batch cut into parts, for workers and for micro-batches, such that the cut does not change what is learnt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from alzray.models.networks.batch_norm import plain_batch_norm, shared_batch_norm

_CHANNEL_DROPOUTS = {F.dropout1d: 3, F.dropout2d: 4, F.dropout3d: 5}  # with the number of axes of their batches


@dataclass(frozen=True)
class Part:
    """The samples `start` to `stop` of a batch of `total`, which go through the network together."""

    start: int
    stop: int
    total: int
    is_stand_in: bool = False  # it counts for nothing, and lets a worker without samples join the exchanges

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)

    def __len__(self) -> int:
        return self.stop - self.start


def own_parts(total: int, rank: int, workers: int, most_samples: int | None) -> list[Part]:
    """The parts of a batch of `total` samples that the worker `rank` takes. It always gets at least one."""
    start = total * rank // workers
    stop = total * (rank + 1) // workers
    if start == stop:
        return [Part(0, 1, total, is_stand_in=True)]
    size = most_samples or total
    return [Part(first, min(first + size, stop), total) for first in range(start, stop, size)]


class AsWholeBatch(TorchFunctionMode):
    """While this is active, dropout and batch norm treat a part as they would inside its whole batch."""

    def __init__(self, part: Part, workers: int, generator: torch.Generator) -> None:
        """`generator` must be in the same state for every part of the batch."""
        super().__init__()
        self._part = part
        self._workers = workers
        self._generator = generator

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.batch_norm:
            return self._batch_norm(*args, **kwargs)
        if func is F.dropout or func in _CHANNEL_DROPOUTS:
            return self._dropout(func, *args, **kwargs)
        return func(*args, **kwargs)

    def _dropout(self, func: Any, given: torch.Tensor, p: float, training: bool, inplace: bool) -> torch.Tensor:
        """Draws the mask of the whole batch, and applies this part's rows of it."""
        if not (training and 0 < p < 1 and self._is_batch(func, given)):
            return func(given, p, training, inplace)
        rows_per_sample = len(given) // len(self._part)  # a network may have folded slices into the first axis
        shape = list(given.shape[1:])
        if func in _CHANNEL_DROPOUTS:  # one draw serves a whole channel
            shape[1:] = [1] * (given.ndim - 2)
        drawn = torch.rand(self._part.total, rows_per_sample, *shape, generator=self._generator, device=given.device)
        keep_mask = drawn[self._part.rows].flatten(0, 1) >= p
        return given * keep_mask / (1 - p)

    def _is_batch(self, dropout: Any, given: torch.Tensor) -> bool:
        """Whether the first axis of `given` can run over this part's samples."""
        if given.ndim == 0:
            return False
        if dropout in _CHANNEL_DROPOUTS and given.ndim != _CHANNEL_DROPOUTS[dropout]:
            return False
        return len(given) % len(self._part) == 0

    def _batch_norm(
        self, given: torch.Tensor, running_mean: torch.Tensor | None, running_var: torch.Tensor | None, **options: Any
    ) -> torch.Tensor:
        own_count = given.numel() // given.shape[1]  # of values per channel
        count = own_count * self._part.total // len(self._part)
        if count == 1 and running_mean is not None:  # a lone value has no spread to be scaled by
            options["training"] = False
        if self._workers == 1 or not options["training"]:
            return plain_batch_norm(given, running_mean, running_var, **options)
        del options["training"]
        return shared_batch_norm(given, running_mean, running_var, count, self._part.is_stand_in, **options)
