"""The engine as the commands see it. Ray is imported and started only once there is something to compute."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from alzray.basics.errors import InputError
from alzray.basics.files import blaming_a_full_disk
from alzray.basics.home import home
from alzray.basics.progress import say
from alzray.engine.machine import is_ray_running
from alzray.engine.pace import Pace
from alzray.inputs.jobs import Job
from alzray.store.place import Place

if TYPE_CHECKING:
    from alzray.engine.resources import Capacity, Team
    from alzray.models.contract import Training
    from alzray.models.fits import Fit
    from alzray.search.queue import TrialQueue
    from alzray.study.spec import Resources

# Work that takes less than this in the driver is done before Ray's workers would be ready.
_WORTH_STARTING_RAY_S = 25
_WORTH_RUNNING_RAY_DATA_S = 2
_WORTH_TASKS_S = 8
_LEAST_TIMED_SHARE = 0.15  # of such a time
_CELLS_OF_A_SMALL_FIT = 100_000


class Engine(ExitStack):
    """A context manager. `shared` are the folders that workers must see; Ray's own files go in the first."""

    def __init__(self, *shared: Place, dashboard: bool = False) -> None:
        super().__init__()
        self._dashboard = dashboard
        self._shared = shared
        self._ray_files = shared[0] / "ray"
        self._connected = False
        self._torch_capacity: Capacity | None = None
        self.enter_context(blaming_a_full_disk(*(folder.path for folder in shared), home()))

    def send_ray_files(self) -> None:
        """Tune and Train write their own results to the local disk only."""
        if self._ray_files.path.is_dir():
            (self._shared[0] / "ray.zip").send_packed(self._ray_files.path)

    def capacity(self) -> Capacity:
        from alzray.engine.cluster import connect, require_visible
        from alzray.engine.resources import Capacity

        is_new = not self._connected
        if is_new:
            connect(self, logs=self._ray_files, dashboard=self._dashboard)
            self._connected = True
        capacity = Capacity.of_cluster()
        if not capacity.total("CPU"):
            raise InputError(
                "the Ray cluster has no CPUs to give. If it starts nodes on demand, say how many: "
                "ALZRAY_NODES='{count: 8, cpus: 16, gpus: 1}'."
            )
        if is_new:
            require_visible(self._shared)
        return capacity

    def torch_capacity(self) -> Capacity:
        """Like `capacity`, once the GPUs have been tried. That may start a node, so only work for torch asks for it."""
        from alzray.engine.gpus import with_tried_gpus

        capacity = self.capacity()
        self._torch_capacity = self._torch_capacity or with_tried_gpus(capacity)
        return replace(self._torch_capacity, nodes=capacity.nodes)

    def run_jobs(self, title: str, jobs: Sequence[Job], uses_torch: bool) -> list[Any]:
        from alzray.engine.cluster import warm_workers

        capacity = self.torch_capacity() if uses_torch else self.capacity()
        modules = ["ray.data"]
        if uses_torch:
            modules.append("torch")
        warm_workers(modules)
        from alzray.engine.data import run_jobs

        return run_jobs(title, jobs, capacity, uses_torch)

    def run_jobs_if_long(self, title: str, jobs: Sequence[Job], uses_torch: bool) -> list[Any]:
        """In this process, unless Ray would be done sooner. If the jobs' estimates leave doubt, a few are timed."""
        worth_ray_s = _WORTH_RUNNING_RAY_DATA_S if is_ray_running() else _WORTH_STARTING_RAY_S
        return self._run_jobs_if_over(worth_ray_s, title, jobs, uses_torch)

    def run_jobs_of_a_study(self, title: str, jobs: Sequence[Job], uses_torch: bool) -> list[Any]:
        """A later stage may start Ray in any case, so only light work is done without it."""
        if uses_torch or is_ray_running():
            return self.run_jobs(title, jobs, uses_torch)
        return self._run_jobs_if_over(_WORTH_TASKS_S, title, jobs, uses_torch)

    def _run_jobs_if_over(self, worth_ray_s: float, title: str, jobs: Sequence[Job], uses_torch: bool) -> list[Any]:
        results = []
        if sum(job.least_seconds for job in jobs) < worth_ray_s:
            results = _done_here([job.run for job in jobs], worth_ray_s)
        rest = jobs[len(results) :]
        if rest:
            results += self.run_jobs(title, rest, uses_torch)
        return results

    def train(self, work: Callable[[int, int], None], resources: Resources) -> None:
        """Calls `work(rank, workers)` on each worker of one Ray Train group."""
        from alzray.engine.train import train

        train(work, self._team(resources, fits=1), self._ray_files)

    def run_trials(self, queue: TrialQueue, data: Training, resources: Resources | None) -> None:
        if not (queue.is_done or resources or is_ray_running()) and _may_be_short(queue, data):
            from alzray.engine.short_search import search_while_short

            search_while_short(queue, data)
        if not queue.is_done:
            from alzray.engine.cluster import warm_workers

            capacity = self.capacity()
            warm_workers(["alzray.engine.tune", *(f"alzray.models.families.{name}" for name in queue.families)])
            from alzray.engine.tune import run_trials

            team = None
            if resources:
                team = self._team(resources, None, max(fit.batch_values(data) for fit in queue.largest_fits()))
            run_trials(queue, data, capacity, team, self._ray_files)

    def run_fits(self, fits: Sequence[Fit], data: Training, resources: Resources | None) -> None:
        """`resources` is None for classifiers."""
        pending = list({fit.key: fit for fit in fits if not fit.is_done}.values())
        if resources is None:
            small = [fit for fit in pending if fit.cells(data) <= _CELLS_OF_A_SMALL_FIT]
            _done_here(
                [partial(fit.run, data) for fit in small], _WORTH_TASKS_S if is_ray_running() else _WORTH_STARTING_RAY_S
            )
            pending = [fit for fit in pending if not fit.is_done]
            if pending:
                from alzray.engine.tasks import run_fits

                self.capacity()
                run_fits(pending, data)
        elif pending:
            from alzray.engine.train import run_on_teams

            team = self._team(resources, len(pending), max(fit.batch_values(data) for fit in pending))
            run_on_teams(pending, data, team, self.capacity().teams_at_once(team), self._ray_files)

    def _team(self, asked: Resources, fits: int | None, batch_values: float = math.inf) -> Team:
        capacity = self.capacity() if asked.gpus_per_worker == 0 else self.torch_capacity()
        team = capacity.team(asked, "resources", fits, batch_values)
        if asked.workers and team.workers < asked.workers:
            say(f"The cluster has GPUs for {team.workers} of the {asked.workers} workers, which learn the same model.")
        return team


def _may_be_short(queue: TrialQueue, data: Training) -> bool:
    return not queue.has_budgets and all(fit.cells(data) <= _CELLS_OF_A_SMALL_FIT for fit in queue.largest_fits())


def _done_here[T](works: Sequence[Callable[[], T]], worth_ray_s: float) -> list[T]:
    """Works through the list in this process, for as long as the rest would be done before Ray's workers were up."""
    results = []
    pace = Pace(_LEAST_TIMED_SHARE * worth_ray_s)
    for work in works:
        results.append(work())
        if pace.seconds_left(len(results) / len(works)) > worth_ray_s:
            break
    return results
