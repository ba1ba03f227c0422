"""What a sweep settles on."""

from __future__ import annotations

import numpy as np

from alzray.errors import InputError
from alzray.search.sweep import Sweep
from alzray.search.trials import Trial

_AVERAGED_FAMILIES = 3


def choose(sweep: Sweep) -> list[Trial]:
    """The trials to refit and average.

    The top score of many trials on a small cohort is mostly luck. So the first trial, which is the simplest family at
    its defaults, stands unless another beats it by a standard error on the same inner folds. If several families do,
    the best trial of each of the top three is averaged.
    """
    complete = [(trial, np.array(result.scores)) for trial, result in sweep.finished if result.state == "complete"]
    if not complete:
        error = next(result.error for _, result in sweep.finished if result.error)
        raise InputError(f"models.{sweep.model}: every trial failed in fold {sweep.split.name}. The first: {error}")
    default, default_scores = complete[0]
    leaders: dict[str, Trial] = {}
    for trial, scores in sorted(complete, key=lambda pair: -pair[1].mean()):
        gain = scores - default_scores
        if gain.mean() > gain.std(ddof=1) / np.sqrt(len(gain)):
            leaders.setdefault(trial.recipe.family, trial)
    return list(leaders.values())[:_AVERAGED_FAMILIES] or [default]
