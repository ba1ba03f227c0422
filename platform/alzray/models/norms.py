"""Features as deviations from what the training controls of the same age, sex and head size have."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from alzray.basics.errors import InputError
from alzray.cohort.visits import Visits
from alzray.models.encoder import CLIP_SD, Encoder
from alzray.targets.weights import visit_weights

FEWEST_CONTROLS = 10
_FOLDER, _FILE = "norms", "norms.safetensors"
_RIDGE = 1e-3  # it only decides where the controls do not vary, as when all are women
_LEAST_SPREAD = 0.05  # of the whole training set's


class Norms:
    """A linear regression of each feature on the covariates among the controls, and the spread around it.

    A feature keeps its value if it is a category, if too few controls have it, or if it is itself a covariate.
    """

    def __init__(self, inputs: Sequence[str]) -> None:
        self.covariates = Encoder(inputs)
        self.state: dict[str, np.ndarray] = {}

    def fit(
        self, matrix: np.ndarray, is_measured: np.ndarray, visits: Visits, subjects: np.ndarray, is_control: np.ndarray
    ) -> None:
        """All have a row for each sample. `is_measured` marks the cells of `matrix` that are amounts and no gaps."""
        controls = len(set(subjects[is_control]))
        if controls < FEWEST_CONTROLS:
            raise InputError(
                f"`deviations` needs {FEWEST_CONTROLS} controls in every training set, and one has {controls}. "
                "Use more folds, or leave it out."
            )
        design = _with_intercept(self.covariates.fit_transform(visits, subjects)[0])
        slopes = np.zeros((design.shape[1], matrix.shape[1]), dtype=np.float32)
        spread = np.full(matrix.shape[1], np.nan, dtype=np.float32)
        is_known = is_measured & is_control[:, None]
        is_complete = is_known[is_control].all(axis=0)
        # The complete columns, which can be all the voxels of a map, share one regression.
        for columns in [np.flatnonzero(is_complete), *np.flatnonzero(~is_complete)[:, None]]:
            rows = is_known[:, columns].all(axis=1) & is_control
            if len(set(subjects[rows])) >= FEWEST_CONTROLS:
                fitted = _regression(design[rows], matrix[np.ix_(rows, columns)], visit_weights(subjects[rows]))
                slopes[:, columns], spread[columns] = fitted
        has_norm = spread > _LEAST_SPREAD
        self.state = {"slopes": slopes * has_norm, "spread": np.where(has_norm, spread, 1), "has_norm": has_norm}

    def deviations(self, matrix: np.ndarray, visits: Visits) -> np.ndarray:
        """`visits` has a row for each row of `matrix`."""
        expected = _with_intercept(self.covariates.transform(visits)[0]) @ self.state["slopes"]
        return (matrix - expected) / self.state["spread"]

    def features(self, matrix: np.ndarray, visits: Visits) -> np.ndarray:
        return np.clip(self.deviations(matrix, visits), -CLIP_SD, CLIP_SD)

    def save(self, folder: Path) -> None:
        (folder / _FOLDER).mkdir(exist_ok=True)
        self.covariates.save(folder / _FOLDER)
        save_file({key: np.ascontiguousarray(value) for key, value in self.state.items()}, folder / _FOLDER / _FILE)

    def load(self, folder: Path) -> None:
        self.covariates.load(folder / _FOLDER)
        self.state = load_file(folder / _FOLDER / _FILE)


def _with_intercept(covariates: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(covariates), dtype=np.float32), covariates])


def _regression(design: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and the spread around them. `weights` sum to the number of subjects."""
    weighted = design.T * weights
    solver = np.linalg.solve(weighted @ design + _RIDGE * np.eye(design.shape[1]), weighted)
    slopes = solver.astype(np.float32) @ values
    freedom = weights.sum() - np.linalg.matrix_rank(design)
    return slopes, np.sqrt(weights.astype(np.float32) @ np.square(values - design @ slopes) / freedom)
