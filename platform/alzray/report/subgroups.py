"""A model's results in each subgroup of the covariates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alzray.cohort.covariates import subgroups
from alzray.display.blocks import Block
from alzray.display.cells import Cell, estimate_cell
from alzray.evaluation.intervals import estimates
from alzray.targets.predictions import Predictions
from alzray.targets.resampling import Estimate, undefined

_LEAST_SUBJECTS_PER_STRATUM = 3
_LEAST_SUBJECTS = 6
_TOO_FEW = Cell("too few", None, {})


def by_subgroup(predictions: Predictions, covariates: dict[str, np.ndarray]) -> dict[str, dict[str, Any]]:
    """`covariates` cover the whole cohort. A subgroup that is too small has only its count of `subjects`."""
    # A site of one class is in no score, and pooled with others it would show only how the sites differ.
    scored_folds = [fold.folds[0] for fold in predictions.by_fold() if predictions.target.can_score(fold.labels)]
    found = {}
    for title, is_member in subgroups({role: own[predictions.visits] for role, own in covariates.items()}).items():
        part = predictions.where(is_member)
        own: dict[str, Any] = {"subjects": len(set(part.subjects))}
        if _is_enough(part, predictions):
            own |= estimates(part)
            comparable = part.where(np.isin(part.folds, scored_folds))
            if not part.pools_folds and not all(part.target.can_score(fold.labels) for fold in comparable.by_fold()):
                own[part.target.score.key] = _pooled_score(comparable, predictions)
        found[title] = own
    return found


def _is_enough(part: Predictions, whole: Predictions) -> bool:
    sizes = [len(set(part.subjects[part.strata == stratum])) for stratum in np.unique(whole.strata)]
    return min(sizes) >= _LEAST_SUBJECTS_PER_STRATUM and len(set(part.subjects)) >= _LEAST_SUBJECTS


def _pooled_score(part: Predictions, whole: Predictions) -> Estimate:
    """A mean over the folds would pass over the subjects of those in which `part` has one class."""
    if not _is_enough(part, whole):
        return undefined()
    return estimates(replace(part, is_pooled=True))[part.target.score.key]


def subgroup_blocks(name: str, predictions: Predictions, covariates: dict[str, np.ndarray]) -> Iterator[Block]:
    target = predictions.target
    rows = []
    for title, own in by_subgroup(predictions, covariates).items():
        row = {"Group": title, "Subjects": own["subjects"]}
        for key in (target.score.key, *target.brief_metrics):
            row[target.metric_titles[key]] = estimate_cell(own[key]) if key in own else _TOO_FEW
        rows.append(row)
    if rows:
        has_folds = len(predictions.scored_apart()) > 1
        note = f"Where a group is too small to be scored in each fold, its {target.score.title} pools the scored folds."
        yield Block(f"Subgroups of {name}", pd.DataFrame(rows), note if has_folds else "")
