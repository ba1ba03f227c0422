"""Network fits on Ray Train. Starting a worker group takes seconds, so one group runs all of them."""

from __future__ import annotations

import logging
import signal
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import ray
import ray.train
from ray.train.torch import TorchTrainer

from alzray.basics.progress import progress
from alzray.engine.failures import unwrapped
from alzray.engine.gpus import ready_for_networks
from alzray.engine.internals import without_waiting_for_a_dashboard
from alzray.engine.logs import quieten
from alzray.engine.rendezvous import TeamsConfig, next_ticket
from alzray.engine.resources import Team
from alzray.models.contract import Training
from alzray.models.fits import Fit, finished_fits
from alzray.search.trials import FAULTS_OF_THE_RECIPE
from alzray.store.place import Place

_RESTARTS = 3
_LOOK_EVERY_S = 2


def run_on_teams(fits: Sequence[Fit], data: Training, team: Team, teams: int, storage: Place) -> None:
    """Up to `teams` teams run side by side, and each takes the next fit when it is free."""
    finished = threading.Event()
    keys = {fit.key for fit in fits}

    def count_done() -> int:
        return len(keys & finished_fits(fits[0].work))

    def follow(report: Callable[[float], None]) -> None:
        while not finished.wait(_LOOK_EVERY_S):
            report(count_done())

    with progress("Training networks", len(fits)) as report:
        threading.Thread(target=follow, args=(report,), daemon=True).start()
        try:
            _while_it_gains(partial(run_fits, fits, data, team, storage, min(teams, len(fits))), count_done)
        finally:
            finished.set()
        report(len(fits))


def _while_it_gains(run_group: Callable[[], None], count_done: Callable[[], int]) -> None:
    """Ray counts a group's restarts over its whole life, which on many nodes and over days would use them up."""
    while True:
        done_before = count_done()
        try:
            return run_group()
        except ray.train.TrainingFailedError:
            if count_done() == done_before:
                raise


def run_fits(fits: Sequence[Fit], data: Training, team: Team, storage: Place, teams: int = 1) -> None:
    train(partial(_take_fits, list(fits), ray.put(data)), team, storage, teams)


def train(work: Callable[[int, int], None], team: Team, storage: Place, teams: int = 1) -> None:
    """Calls `work(rank, workers)` on every worker of each team. If one dies all restart, and `work` must carry on.

    With several teams, the work starts on as many as the cluster has room for, and the others join as it grows.
    """
    name = f"train-{uuid.uuid4().hex[:8]}"
    refusal = storage / f"{name}.refusal"

    def on_worker() -> None:
        import torch

        if refusal.exists():  # a restart cannot mend the user's input or code
            return
        if not torch.distributed.is_initialized():  # its team is short of workers
            return
        ready_for_networks(team)
        try:
            work(torch.distributed.get_rank(), team.workers)
        except FAULTS_OF_THE_RECIPE as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            with refusal.writing() as draft:
                draft.write_bytes(ray.cloudpickle.dumps(error))
            raise

    storage.path.mkdir(parents=True, exist_ok=True)
    quieten("ray.train", logging.ERROR)
    trainer = TorchTrainer(
        on_worker,
        torch_config=TeamsConfig(team_size=team.workers, may_use_nccl=team.may_use_nccl),
        scaling_config=ray.train.ScalingConfig(
            num_workers=(team.workers, teams * team.workers) if teams > 1 else team.workers,
            use_gpu=team.gpus > 0,
            resources_per_worker=team.per_worker,
        ),
        run_config=ray.train.RunConfig(
            name=name, storage_path=str(storage.path), failure_config=ray.train.FailureConfig(_RESTARTS)
        ),
    )
    with unwrapped(), without_waiting_for_a_dashboard(), _keeping_ctrl_c():
        trainer.fit()
    if refusal.exists():
        raise ray.cloudpickle.loads(refusal.fetch().read_bytes())


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """Ray Train leaves its own handler behind. That would take a later Ctrl-C, and keeps its controller alive."""
    before = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:  # how that handler ends a run
        raise KeyboardInterrupt from None
    finally:
        if threading.current_thread() is threading.main_thread() and before is not None:
            signal.signal(signal.SIGINT, before)


def _take_fits(fits: list[Fit], stored_data: Any, rank: int, workers: int) -> None:
    data = ray.get(stored_data)
    while True:
        position = _next_for_the_team(fits, rank, workers)
        if position >= len(fits):
            return
        fits[position].run(data, rank, workers)


def _next_for_the_team(fits: list[Fit], rank: int, workers: int) -> int:
    """The position of the next fit that is neither done nor taken. A team's first worker chooses for all of it."""
    import numpy as np

    from alzray.models.networks.parallel import summed_array

    position = 0
    if rank == 0:
        position = next_ticket()
        while position < len(fits) and fits[position].is_done:
            position = next_ticket()
    return int(summed_array(np.array([position]), workers)[0])
