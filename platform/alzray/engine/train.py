"""Network fits on Ray Train. Starting a worker group takes seconds, so one group runs many fits."""

from __future__ import annotations

import logging
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchTrainer

from alzray.addresses import refreshed
from alzray.engine.failures import unwrapped
from alzray.engine.memory import keep_freed_memory
from alzray.engine.rendezvous import NodeBoundTorchConfig
from alzray.engine.resources import Group
from alzray.errors import AlzrayError, InputError
from alzray.models.contract import Training
from alzray.progress import progress
from alzray.search.fits import Fit
from alzray.storage import write_text

_RESTARTS = 3
_REPORT_EVERY_S = 30


def run_on_groups(fits: Sequence[Fit], data: Training, group: Group, groups: int, storage: Path) -> None:
    """Deals `fits` to as many as `groups` worker groups, which run side by side."""
    shares = [fits[start::groups] for start in range(min(groups, len(fits)))]
    finished = threading.Event()

    def follow(report: Callable[[float], None]) -> None:
        while not finished.wait(1):
            report(sum(fit.is_done for fit in fits))

    with progress("Training networks", len(fits)) as report:
        threading.Thread(target=follow, args=(report,), daemon=True).start()
        others = ThreadPoolExecutor(len(shares))
        try:
            running = [others.submit(run_on_group, share, data, group, storage) for share in shares[1:]]
            run_on_group(shares[0], data, group, storage)  # on this thread, which is the one that Ctrl-C reaches
            for future in running:
                future.result()
        finally:
            finished.set()
            others.shutdown(wait=False)
        report(len(fits))


def run_on_group(fits: Sequence[Fit], data: Training, group: Group, storage: Path) -> None:
    train(partial(_run_fits, list(fits), ray.put(data)), group, storage)


def train(work: Callable[[int, int], None], group: Group, storage: Path) -> None:
    """Calls `work(rank, workers)` on every worker. If one dies the group restarts, and `work` must carry on."""
    name = f"train-{uuid.uuid4().hex[:8]}"
    refusal = storage / f"{name}.refusal"

    def on_worker() -> None:
        import torch

        if refreshed(refusal).is_file():  # a restart cannot mend the user's input
            return
        keep_freed_memory()
        torch.set_num_threads(group.cpus)
        context = ray.train.get_context()
        try:
            work(context.get_world_rank(), context.get_world_size())
        except AlzrayError as error:
            write_text(refusal, str(error))
            raise

    storage.mkdir(parents=True, exist_ok=True)
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    trainer = TorchTrainer(
        on_worker,
        torch_config=NodeBoundTorchConfig(),
        scaling_config=ray.train.ScalingConfig(
            num_workers=group.workers, use_gpu=group.gpus > 0, resources_per_worker=group.per_worker
        ),
        run_config=ray.train.RunConfig(
            name=name, storage_path=str(storage), failure_config=ray.train.FailureConfig(_RESTARTS)
        ),
    )
    with unwrapped():
        trainer.fit()
    if refreshed(refusal).is_file():
        raise InputError(refusal.read_text())


def _run_fits(fits: list[Fit], stored_data: Any, rank: int, workers: int) -> None:
    import numpy as np

    from alzray.models.networks.parallel import summed_array

    def as_first_worker_sees(flag: bool) -> bool:
        return bool(summed_array(np.array([float(flag and rank == 0)]), workers)[0])

    data, reported = ray.get(stored_data), time.monotonic()
    for position, fit in enumerate(fits, start=1):
        if not as_first_worker_sees(fit.is_done):
            fit.run(data, rank, workers)
        # A report holds every worker until the controller takes it, so it goes by time and not by fit.
        if as_first_worker_sees(position == len(fits) or time.monotonic() - reported > _REPORT_EVERY_S):
            ray.train.report({"fits_done": position, "fits": len(fits)})
            reported = time.monotonic()
