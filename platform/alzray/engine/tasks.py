"""Classifier fits as Ray tasks, one CPU each."""

from __future__ import annotations

from collections.abc import Sequence

import ray

from alzray.basics.progress import progress
from alzray.engine.failures import unwrapped
from alzray.models.contract import Training
from alzray.models.fits import Fit


@ray.remote
def _run(fit: Fit, data: Training) -> None:
    fit.run(data)


def run_fits(fits: Sequence[Fit], data: Training) -> None:
    stored = ray.put(data)
    running = [_run.remote(fit, stored) for fit in fits]
    with progress("Fitting classifiers", len(fits)) as report, unwrapped():
        while running:
            done, running = ray.wait(running)
            ray.get(done)
            report(len(fits) - len(running))
