"""What a sweep settles on."""

from __future__ import annotations

import numpy as np

from alzray.basics.errors import InputError
from alzray.search.sweep import Sweep
from alzray.search.trials import Trial

_AVERAGED_FAMILIES = 3
# A gain is clear if it closes this share of the gap to a perfect score, or else is this many standard errors.
_LARGE_SHARE = 1 / 3
_SMALL_GAIN_ERRORS = 3


def choose(sweep: Sweep) -> list[Trial]:
    """The trials to refit and average.

    The top score of many trials on a small cohort is mostly luck. So the first trial, which is the simplest family at
    its defaults, stands unless the top one beats it clearly on the same inner folds. Then the best trials of up to
    three families that beat it by a standard error are averaged.
    """
    complete = [(trial, np.array(result.scores)) for trial, result in sweep.finished if result.state == "complete"]
    if not complete:
        error = next(result.error for _, result in sweep.finished if result.error)
        raise InputError(f"models.{sweep.model}: every trial failed in fold {sweep.split.name}. The first: {error}")
    default, default_scores = complete[0]
    best_first = sorted(complete, key=lambda pair: -pair[1].mean())
    top_gains = best_first[0][1] - default_scores
    gap_to_perfect = default.recipe.target.score.perfect - default_scores.mean()
    is_large = top_gains.mean() >= _LARGE_SHARE * gap_to_perfect
    if not is_large and not _exceeds(top_gains, _SMALL_GAIN_ERRORS):
        return [default]
    leaders: dict[str, Trial] = {}
    for trial, scores in best_first:
        if _exceeds(scores - default_scores, standard_errors=1):
            leaders.setdefault(trial.recipe.family, trial)
    if not leaders:
        return [default]
    return list(leaders.values())[:_AVERAGED_FAMILIES]


def _exceeds(gains: np.ndarray, standard_errors: float) -> bool:
    return bool(gains.mean() > standard_errors * gains.std(ddof=1) / np.sqrt(len(gains)))
