"""The training heads as a data set, in which each is drawn anew in every epoch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor

import numpy as np
import torch

from alzray.basics.device import default_device, keep_off_gpus
from alzray.engine.memory import keep_freed_memory
from alzray.engine.plain_processes import plain_processes
from alzray.models.networks.net import Batch
from alzray.models.networks.samples import Stream, results_in_order
from alzray.segmenter.hemispheres import LabelledHead, draw


class DrawnHeads:
    """A batch has the two hemispheres of each of its heads, one after the other."""

    def __init__(self, heads: Sequence[LabelledHead], drawers: int = 0) -> None:
        """`drawers` processes draw ahead on the CPU. A draw is hundreds of small steps, for which a GPU would wait."""
        self.weights = np.ones(len(heads))
        self._heads = heads
        self._drawers = drawers
        self._pool: Executor | None = None

    def __len__(self) -> int:
        return len(self._heads)

    def augmented_stream(self, batches: Sequence[np.ndarray], seeds: np.ndarray) -> Stream:
        order = np.concatenate(batches)
        drawn = self._drawn(zip(order.tolist(), seeds[order].tolist(), strict=True))
        for indices in batches:
            heads = [next(drawn) for _ in indices]
            joined = (np.concatenate(parts) for parts in zip(*heads, strict=True))
            *arrays, targets = (torch.as_tensor(part, device=default_device()) for part in joined)
            yield Batch(arrays), targets

    def _drawn(self, tasks: Iterable[tuple[int, int]]) -> Iterator[list[np.ndarray]]:
        """Each task is a head's index and a seed."""
        if not self._drawers:
            return (draw(self._heads[index], seed) for index, seed in tasks)
        if self._pool is None:
            self._pool = plain_processes(self._drawers, _ready_to_draw)
        submitted = (self._pool.submit(draw, self._heads[index], seed) for index, seed in tasks)
        return results_in_order(submitted, 2 * self._drawers)


def _ready_to_draw() -> None:
    keep_off_gpus()
    keep_freed_memory()
    torch.set_num_threads(1)
