"""Trials on a small table, in a few plain processes. Such a search is over before Ray and Tune would have started."""

from __future__ import annotations

from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from functools import partial

from alzray.basics.errors import AlzrayError
from alzray.basics.progress import progress
from alzray.engine.machine import allowed_cpus
from alzray.engine.pace import Pace
from alzray.engine.plain_processes import plain_processes
from alzray.models.contract import Training
from alzray.models.fits import FoldCache
from alzray.search.queue import TrialQueue
from alzray.search.trials import Trial

_MOST_WORKERS = 8
_WORTH_STARTING_TUNE_S = 45
_LEAST_TIMED_S = 3

_folds: list[tuple[Training, FoldCache]] = []  # a worker keeps its one entry between trials


def search_while_short(queue: TrialQueue, data: Training) -> None:
    """Runs trials until the queue is done, or their pace shows that the rest are worth a start of Tune."""
    workers = min(max(allowed_cpus() - 1, 1), _MOST_WORKERS)  # the driver needs a core to log the trials
    pool = plain_processes(workers, partial(_keep, data))
    running: dict[Future[None], Trial] = {}
    pace = Pace(_LEAST_TIMED_S)
    is_short = True
    try:
        with progress("Searching (percent)", 100) as report:
            while True:
                while is_short and len(running) < 2 * workers and (trial := queue.next_trial()):
                    running[pool.submit(_run, trial)] = trial
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    future.result()
                    queue.finish(running.pop(future))
                report(100 * queue.share_done)
                is_short = is_short and pace.seconds_left(queue.share_done) < _WORTH_STARTING_TUNE_S
    except BrokenExecutor:
        raise AlzrayError(
            "a process of the search died, perhaps for lack of memory. The same command goes on."
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def _keep(data: Training) -> None:
    _folds.append((data, FoldCache(data)))


def _run(trial: Trial) -> None:
    data, folds = _folds[0]
    trial.run(data, folds.values_of)
