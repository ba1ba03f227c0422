"""`alzray compare`: studies on the same subjects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from alzray.basics.errors import InputError
from alzray.display.words import interval
from alzray.evaluation.intervals import estimates, score_difference
from alzray.evaluation.pairing import by_subject, chose_alike, have_same_folds, labels_agree, share_rows
from alzray.models.catalogue import BEST
from alzray.stages.result_files import read_predictions
from alzray.store.place import Place
from alzray.study.folder import read_state
from alzray.targets.catalogue import summarised_target
from alzray.targets.contract import Target
from alzray.targets.predictions import Predictions

Studies = dict[Place, dict[str, Predictions]]  # by folder, and then by model


def compare(folders: Sequence[str | Path]) -> pd.DataFrame:
    """Sets finished studies side by side, on the visits that all of them tested.

    Args:
        folders: Study folders with the same target and the same outer folds. The first is the reference.

    Returns:
        A row for each model, with its score and its paired difference from the reference's `best`.

    Raises:
        InputError: If a study is unfinished, or has another target, other labels or other folds.

    Example:
        >>> print(alzray.compare(["runs/first", "runs/second"]))
    """
    places = [Place.of(folder) for folder in folders]
    target = _common_target(places)
    studies = _paired({place: read_predictions((place / "predictions.csv").fetch(), target) for place in places})
    shared = reduce(np.intersect1d, (models[BEST].visits for models in studies.values()))
    if not len(shared):
        raise InputError("these studies tested no visit in common. They must use the same rows of a cohort.")
    reference = studies[places[0]][BEST].among(shared)
    rows = []
    for place, models in studies.items():
        if not have_same_folds(models[BEST].among(shared), reference):
            raise InputError(
                f"{place} has other folds than {places[0]}. "
                "Run it with `evaluation.fold_table` set to that study's folds.csv."
            )
        for name, everything in models.items():
            own = everything.among(shared)
            if not len(own):
                continue
            if (place, name) == (places[0], BEST):
                difference = "reference"
            else:
                difference = interval(score_difference(own, reference), signed=True)
            rows.append(
                [str(place), name, len(set(own.visits)), interval(estimates(own)[target.score.key]), difference]
            )
    return pd.DataFrame(rows, columns=["Study", "Model", "Visits", target.score.title, "Difference"])


def _common_target(places: list[Place]) -> Target:
    for place in places:
        if not read_state(place).get("finished"):
            raise InputError(f"{place} does not hold a finished study.")
    first, *others = (summarised_target((place / "metrics.json").read_json()) for place in places)
    if any(other.summary() != first.summary() for other in others):
        raise InputError(
            f"these studies have different {first.labels_word}, so their {first.score.title}s cannot be compared."
        )
    return first


def _paired(studies: Studies) -> Studies:
    """The studies, with a visit known by the same name in all."""
    first = next(iter(studies))
    reference = studies[first][BEST]
    for place, models in studies.items():
        if not labels_agree(reference, models[BEST]):
            raise InputError(f"{place} and {first} give some visits different labels, so they cannot be compared.")
    if all(share_rows(reference, models[BEST]) for models in studies.values()):
        return studies
    if not chose_alike((place / "metrics.json").read_json() for place in studies):
        raise InputError(
            "these studies tested other rows of the same subjects, and differ in `filter` or `baseline_by`. "
            "So they may be of different visits, and cannot be compared."
        )
    return {place: {name: by_subject(own) for name, own in models.items()} for place, models in studies.items()}
