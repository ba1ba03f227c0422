"""The engine as the workflow sees it. Ray is imported and started only once there is something to compute."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from alzray.errors import InputError
from alzray.inputs.prepare import Job

if TYPE_CHECKING:
    from alzray.engine.resources import Capacity
    from alzray.models.contract import Training
    from alzray.search.fits import Fit
    from alzray.search.queue import TrialQueue
    from alzray.study.spec import Resources

_WORTH_RAY_S = 25


class Engine(ExitStack):
    """A context manager. `shared` are the folders that workers must see; Ray's own files go in the first."""

    def __init__(self, *shared: Path) -> None:
        super().__init__()
        self._shared, self._connected = shared, False

    def capacity(self) -> Capacity:
        from alzray.engine.cluster import connect, require_visible
        from alzray.engine.resources import Capacity

        if not self._connected:
            connect(self)
            require_visible(self._shared)
            self._connected = True
        capacity = Capacity.of_cluster()
        if not capacity.total("CPU"):
            raise InputError("the Ray cluster has no CPUs to give, and cannot start any.")
        return capacity

    def run_jobs(self, title: str, jobs: Sequence[Job], uses_torch: bool) -> list[str]:
        from alzray.engine.data import run_jobs

        return run_jobs(title, jobs, self.capacity(), uses_torch)

    def run_jobs_if_long(self, title: str, jobs: Sequence[Job], uses_torch: bool) -> list[str]:
        """Works in this process for as long as the rest would be done before Ray had started."""
        problems: list[str] = []
        last_s = 0.0
        while len(problems) < len(jobs):
            # The first job also pays for imports, so the second is the one to go by.
            if len(problems) >= 2 and last_s * (len(jobs) - len(problems)) > _WORTH_RAY_S:
                return problems + self.run_jobs(title, jobs[len(problems) :], uses_torch)
            started = time.perf_counter()
            problems.append(jobs[len(problems)].run())
            last_s = time.perf_counter() - started
        return problems

    def train(self, work: Callable[[int, int], None], resources: Resources) -> None:
        """Calls `work(rank, workers)` on each worker of one Ray Train group."""
        from alzray.engine.train import train

        train(work, self.capacity().group(resources, "resources"), self._shared[0] / "ray")

    def run_trials(self, queue: TrialQueue, data: Training, resources: Resources | None) -> None:
        if not queue.is_done:
            from alzray.engine.tune import run_trials

            capacity = self.capacity()
            group = capacity.group(resources, "resources", searching=True) if resources else None
            run_trials(queue, data, capacity, group, self._shared[0] / "ray")

    def run_fits(self, fits: Sequence[Fit], data: Training, resources: Resources | None) -> None:
        """`resources` is None for classifiers."""
        if not (pending := list({fit.folder: fit for fit in fits if not fit.is_done}.values())):
            return
        capacity = self.capacity()
        if resources is None:
            from alzray.engine.tasks import run_fits

            run_fits(pending, data)
        else:
            from alzray.engine.train import run_on_groups

            group = capacity.group(resources, "resources")
            run_on_groups(pending, data, group, capacity.groups_at_once(group), self._shared[0] / "ray")
