"""What a sweep settles on."""

from __future__ import annotations

import numpy as np

from alzray.basics.errors import InputError
from alzray.search.sweep import Sweep
from alzray.search.trials import Trial

_ROUNDING = 1e-12  # a perfect score can come out a little above 1
_AVERAGED_FAMILIES = 3
_LARGE_SHARE = 1 / 3  # of the gap to a perfect score
_LIKELY_ERRORS, _SURE_ERRORS = 3, 6  # standard errors over the inner folds
_SMALL_SHARE = 0.008  # of the way from chance to a perfect score


def choose(sweep: Sweep) -> list[Trial]:
    """The trials to refit and average.

    The top score of many trials on a small cohort is mostly luck. So the first trial, which is the simplest family at
    its defaults, stands unless the top one beats it on the same inner folds. If that gain is only likely, the two are
    averaged. If it is large or sure, the best trials of up to three families that tie with the top one are averaged.
    Where the folds measure the gain precisely, as in a large cohort, luck can cost little, and a small gain counts.
    """
    complete = [(trial, np.array(result.scores)) for trial, result in sweep.finished if result.state == "complete"]
    if not complete:
        error = next(result.error for _, result in sweep.finished if result.error)
        raise InputError(f"models.{sweep.model}: every trial failed in fold {sweep.split.name}. The first: {error}")
    default, default_scores = complete[0]
    best_first = sorted(complete, key=lambda pair: -pair[1].mean())
    top, top_scores = best_first[0]
    gains = top_scores - default_scores
    if gains.mean() < _ROUNDING:
        return [default]
    score = default.recipe.target.score
    if gains.mean() > _LARGE_SHARE * (score.perfect - default_scores.mean()) or _exceeds(gains, _SURE_ERRORS):
        ties = [trial for trial, scores in best_first if not _exceeds(top_scores - scores, standard_errors=1)]
        return _first_of_each_family([trial for trial in ties if trial is not default])
    if _standard_error(gains) < _SMALL_SHARE * (score.perfect - score.chance) < gains.mean():
        as_good = [trial for trial, scores in best_first if scores.mean() >= default_scores.mean()]
        return _first_of_each_family(as_good)
    if not _exceeds(gains, _LIKELY_ERRORS):
        return [default]
    return _first_of_each_family([top, default])


def _first_of_each_family(trials: list[Trial]) -> list[Trial]:
    leaders: dict[str, Trial] = {}
    for trial in trials:
        leaders.setdefault(trial.recipe.family, trial)
    return list(leaders.values())[:_AVERAGED_FAMILIES]


def _exceeds(gains: np.ndarray, standard_errors: float) -> bool:
    return bool(gains.mean() > standard_errors * _standard_error(gains))


def _standard_error(gains: np.ndarray) -> float:
    return float(gains.std(ddof=1) / np.sqrt(len(gains)))
