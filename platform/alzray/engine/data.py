"""Per-file work on Ray Data. Only positions and short results pass through it; arrays go to the cache."""

from __future__ import annotations

import logging
import math
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
import ray
import ray.data

from alzray.engine.memory import keep_freed_memory
from alzray.engine.resources import Capacity
from alzray.errors import AlzrayError
from alzray.inputs.prepare import Job
from alzray.progress import progress

_BLOCKS_PER_WORKER = 32  # enough for even shares and a moving bar; each costs a few milliseconds
_GPU_SHARE = 0.25  # reading and N4 are on the CPU, so several workers keep one GPU busy


def run_jobs(title: str, jobs: Sequence[Job], capacity: Capacity, uses_torch: bool) -> list[Any]:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    blocks = min(len(jobs), _BLOCKS_PER_WORKER * math.ceil(capacity.total("CPU")))
    stored = [ray.put([(at, jobs[at]) for at in range(block, len(jobs), blocks)]) for block in range(blocks)]

    def run_block(batch: dict[str, np.ndarray]) -> dict[str, Any]:
        keep_freed_memory()
        done: Any
        try:
            done = {at: job.run() for block in batch["id"] for at, job in ray.get(stored[block])}
        except (AlzrayError, OSError) as error:  # raised here, only its text would reach the driver
            done = error
        return {"done": [pickle.dumps(done)]}

    gpus = _GPU_SHARE if uses_torch and capacity.total("GPU") else 0
    dataset = ray.data.range(blocks, override_num_blocks=blocks).map_batches(
        run_block, batch_size=None, num_gpus=gpus or None
    )
    # Within its budget, Ray Data hands out a block only once a core is idle, which costs 0.25 s a block.
    dataset.context.op_resource_reservation_enabled = False
    dataset.set_name(f"alzray-{title}")
    results: dict[int, Any] = {}
    with progress(f"Preparing {title}", len(jobs)) as report:
        for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
            for done in map(pickle.loads, batch["done"]):
                if isinstance(done, Exception):
                    raise done
                results |= done
            report(len(results))
    return [results[at] for at in range(len(jobs))]
