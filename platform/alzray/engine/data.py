"""Per-file work on Ray Data. A row is a file's path and its job. Arrays go to the cache; results are short."""

from __future__ import annotations

import itertools
import logging
import math
import pickle
import warnings
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import ray
import ray.data
from ray.exceptions import OutOfMemoryError, RayActorError, WorkerCrashedError

from alzray.basics.batching import in_step
from alzray.basics.errors import AlzrayError, some
from alzray.basics.progress import progress
from alzray.engine.gpus import use_only_assigned_gpus
from alzray.engine.logs import quieten
from alzray.engine.memory import keep_freed_memory
from alzray.engine.resources import Capacity
from alzray.inputs.jobs import Job

_BLOCKS_PER_WORKER = 32  # enough for even shares and a moving bar; each costs a few milliseconds
_JOBS_IN_STEP_ON_A_GPU = 4  # the heads of these wait in memory together
_RETRIES = 4  # of a block whose worker died. Ray's own default would try a file that kills its worker for ever


def run_jobs(title: str, jobs: Sequence[Job], capacity: Capacity, uses_torch: bool) -> list[Any]:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    quieten("ray.data", logging.CRITICAL)
    # The Ray that pyproject.toml pins has no other way to limit the retries.
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
    blocks = min(len(jobs), _BLOCKS_PER_WORKER * math.ceil(capacity.total("CPU")))
    rows = [
        {"position": at, "path": str(job.first_file), "job": pickle.dumps(job.for_any_node())}
        for at, job in enumerate(jobs)
    ]
    files = ray.data.from_items(rows, override_num_blocks=blocks)
    if uses_torch and capacity.has_gpus:
        # Ray ends a GPU task's process after each call, so only actors keep their networks loaded.
        pool = capacity.gpu_pool(len(jobs))
        # Whole batches, as long as that leaves no worker without any.
        jobs_at_once = max(len(jobs) // blocks, min(_JOBS_IN_STEP_ON_A_GPU, len(jobs) // pool.workers))
        dataset = files.map_batches(
            _GpuWorker,
            batch_size=jobs_at_once,
            compute=ray.data.ActorPoolStrategy(size=pool.workers),
            num_cpus=pool.cpus,
            num_gpus=pool.gpus,
            max_task_retries=_RETRIES,
        )
    else:  # tasks run in Ray's warm workers, and leave them warm for the next stage
        dataset = files.map_batches(_run_rows, batch_size=None, fn_args=[uses_torch], max_retries=_RETRIES)
    # Within its budget, Ray Data hands out a block only once a core is idle, which costs 0.25 s a block.
    dataset.context.op_resource_reservation_enabled = False
    dataset.set_name(f"alzray-{title}")
    results: dict[int, Any] = {}
    visits_done = 0
    with (
        progress(f"Preparing {title}", sum(job.visits for job in jobs)) as report,
        _naming_unfinished_files(title, jobs, results),
    ):
        for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
            for done in map(pickle.loads, batch["done"]):
                if isinstance(done, Exception):
                    raise done
                results |= done
                visits_done += sum(jobs[at].visits for at in done)
            report(visits_done)
    return [results[at] for at in range(len(jobs))]


@contextmanager
def _naming_unfinished_files(title: str, jobs: Sequence[Job], results: Container[int]) -> Iterator[None]:
    try:
        yield
    except (WorkerCrashedError, RayActorError, OutOfMemoryError) as error:
        unfinished = [job.first_file for at, job in enumerate(jobs) if at not in results]
        raise AlzrayError(
            f"a worker died again and again while preparing {title}. A file may crash its reader, or need more memory "
            f"than there is. The first that are unfinished: {some(unfinished)}. Finished work is kept."
        ) from error


def _run_rows(batch: dict[str, np.ndarray], uses_torch: bool, at_once: int = 1) -> dict[str, Any]:
    keep_freed_memory()
    if uses_torch:
        use_only_assigned_gpus()
    done: Any
    try:
        results = []
        for jobs in itertools.batched(map(pickle.loads, batch["job"]), at_once):
            results += in_step([job.run for job in jobs])
        done = dict(zip(batch["position"].tolist(), results, strict=True))
    except (AlzrayError, OSError) as error:  # raised here, only its text would reach the driver
        done = error
    return {"done": [pickle.dumps(done)]}


class _GpuWorker:
    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, Any]:
        return _run_rows(batch, uses_torch=True, at_once=_JOBS_IN_STEP_ON_A_GPU)
