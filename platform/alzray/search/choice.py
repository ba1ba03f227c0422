"""What a sweep settles on."""

from __future__ import annotations

import numpy as np

from alzray.basics.errors import InputError
from alzray.search.sweep import Sweep
from alzray.search.trials import Trial

_AVERAGED_FAMILIES = 3
_LARGE_SHARE = 1 / 3  # of the gap to a perfect score
_LIKELY_ERRORS, _SURE_ERRORS = 3, 6  # standard errors over the inner folds


def choose(sweep: Sweep) -> list[Trial]:
    """The trials to refit and average.

    The top score of many trials on a small cohort is mostly luck. So the first trial, which is the simplest family at
    its defaults, stands unless the top one beats it on the same inner folds. If that gain is only likely, the two are
    averaged. If it is large or sure, the best trials of up to three families that tie with the top one are averaged.
    """
    complete = [(trial, np.array(result.scores)) for trial, result in sweep.finished if result.state == "complete"]
    if not complete:
        error = next(result.error for _, result in sweep.finished if result.error)
        raise InputError(f"models.{sweep.model}: every trial failed in fold {sweep.split.name}. The first: {error}")
    default, default_scores = complete[0]
    best_first = sorted(complete, key=lambda pair: -pair[1].mean())
    top, top_scores = best_first[0]
    gains = top_scores - default_scores
    gap_to_perfect = default.recipe.target.score.perfect - default_scores.mean()
    if gains.mean() > _LARGE_SHARE * gap_to_perfect or _exceeds(gains, _SURE_ERRORS):
        leaders: dict[str, Trial] = {}
        for trial, scores in best_first:
            if trial is not default and not _exceeds(top_scores - scores, standard_errors=1):
                leaders.setdefault(trial.recipe.family, trial)
        return list(leaders.values())[:_AVERAGED_FAMILIES]
    if not _exceeds(gains, _LIKELY_ERRORS):
        return [default]
    if top.recipe.family == default.recipe.family:
        return [top]
    return [top, default]


def _exceeds(gains: np.ndarray, standard_errors: float) -> bool:
    return bool(gains.mean() > standard_errors * gains.std(ddof=1) / np.sqrt(len(gains)))
