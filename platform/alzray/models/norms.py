"""Features as deviations from what the training controls of the same age, sex and head size have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from alzray.basics.errors import InputError
from alzray.cohort.anonymity import is_shared, medians
from alzray.cohort.dealing import strata
from alzray.cohort.visits import Visits
from alzray.models.encoder import CLIP_SD, Encoder
from alzray.models.sites import SITE_PRIOR_SAMPLES
from alzray.targets.contract import Target, sum_by_visit
from alzray.targets.weights import visit_weights

FEWEST_CONTROLS = 10
_FOLDER, _FILE = "norms", "norms.safetensors"
_RIDGE = 1e-3  # it only decides where the controls do not vary, as when all are women
_LEAST_SPREAD = 0.05  # of the whole training set's


@dataclass(frozen=True)
class Rows:
    """What `Norms` needs to know of a matrix. Each field has a row for each of its rows."""

    visits: Visits  # with the covariates
    sites: np.ndarray  # marks each row's site among those that were harmonised
    is_measured: np.ndarray  # marks the cells that are amounts, and neither gaps nor covariates


class Norms:
    """A linear regression of each feature on the covariates among the controls, and the spread around it.

    A feature keeps its value if it is a category, if too few controls have it, or if it is itself a covariate.
    A harmonised site joins the covariates, since its controls may lie off its mean.
    """

    def __init__(self, inputs: Sequence[str]) -> None:
        self.covariates = Encoder(inputs)
        self.state: dict[str, np.ndarray] = {}

    def fit_covariates(self, visits: Visits, subjects: np.ndarray) -> np.ndarray:
        """Call it before `fit`. Returns the covariates as (visits, columns)."""
        matrix, visit_of_row = self.covariates.fit_transform(visits, subjects)
        return sum_by_visit(matrix, visit_of_row) / np.bincount(visit_of_row)[:, None]

    def fit(self, matrix: np.ndarray, rows: Rows, subjects: np.ndarray, is_control: np.ndarray) -> np.ndarray:
        """Returns the `features` of these rows."""
        is_control = is_control & ~self._lacks_a_covariate(rows)  # a typical age in its place would widen the spread
        require_controls(len(set(subjects[is_control])))
        design = self._design(rows)
        sites = rows.sites.shape[1]
        ridges = np.repeat([0, _RIDGE, SITE_PRIOR_SAMPLES], [1, design.shape[1] - 1 - sites, sites])
        slopes = np.zeros((design.shape[1], matrix.shape[1]), dtype=np.float32)
        spread = np.full(matrix.shape[1], np.nan, dtype=np.float32)
        is_known = rows.is_measured & is_control[:, None]
        is_complete = is_known[is_control].all(axis=0)
        # The complete columns, which can be all the voxels of a map, share one regression.
        for columns in [np.flatnonzero(is_complete), *np.flatnonzero(~is_complete)[:, None]]:
            known = is_known[:, columns].all(axis=1) & is_control
            if len(set(subjects[known])) >= FEWEST_CONTROLS:
                values, weights = matrix[np.ix_(known, columns)], visit_weights(subjects[known])
                shared = _without_rare_levels(design, known, subjects)
                slopes[:, columns], spread[columns] = _regression(shared, values, weights, ridges)
        has_norm = spread > _LEAST_SPREAD
        self.state = {"slopes": slopes * has_norm, "spread": np.where(has_norm, spread, 1), "has_norm": has_norm}
        self.state["doubt"] = _doubt(design, is_control, subjects, ridges)
        self.state["known_share"] = is_known.sum(axis=0) / is_control.sum()
        clipped = self._clipped(matrix, rows)
        totals = np.sum(clipped, axis=0, where=rows.is_measured)
        self.state["typical"] = totals / np.maximum(rows.is_measured.sum(axis=0), 1).astype(np.float32)
        return self._with_typical_gaps(clipped, rows)

    def deviations(self, matrix: np.ndarray, rows: Rows) -> np.ndarray:
        """NaN where a value or its norm is unknown, as all of a person's are if their age is.

        The spread includes the norm's own error (Crawford and Garthwaite, 2006), which is large where few controls are.
        """
        lacks_a_covariate = self._lacks_a_covariate(rows)
        if rows.sites.size:
            lacks_a_covariate |= ~rows.sites.any(axis=1)
        is_known = rows.is_measured & self.state["has_norm"] & ~lacks_a_covariate[:, None]
        design = self._design(rows, clip_sd=np.inf)
        leverage = (design @ self.state["doubt"] * design).sum(axis=1, keepdims=True)
        widening = np.sqrt(1 + leverage / np.maximum(self.state["known_share"], 1e-6))
        return np.where(is_known, self._scaled(matrix, design) / widening, np.nan)

    def features(self, matrix: np.ndarray, rows: Rows) -> np.ndarray:
        return self._with_typical_gaps(self._clipped(matrix, rows), rows)

    def save(self, folder: Path) -> None:
        (folder / _FOLDER).mkdir(exist_ok=True)
        self.covariates.save(folder / _FOLDER)
        save_file({key: np.ascontiguousarray(value) for key, value in self.state.items()}, folder / _FOLDER / _FILE)

    def load(self, folder: Path) -> None:
        self.covariates.load(folder / _FOLDER)
        self.state = load_file(folder / _FOLDER / _FILE)

    def _lacks_a_covariate(self, rows: Rows) -> np.ndarray:
        return np.asarray(np.any(list(self.covariates.filled(rows.visits).values()), axis=0))

    def _with_typical_gaps(self, deviations: np.ndarray, rows: Rows) -> np.ndarray:
        """Fills them in place. A typical value, in place of a typical deviation, would be far off at any other age."""
        np.copyto(deviations, self.state["typical"], where=~rows.is_measured & self.state["has_norm"])
        return deviations

    def _clipped(self, matrix: np.ndarray, rows: Rows) -> np.ndarray:
        return np.clip(self._scaled(matrix, self._design(rows)), -CLIP_SD, CLIP_SD)

    def _scaled(self, matrix: np.ndarray, design: np.ndarray) -> np.ndarray:
        return (matrix - design @ self.state["slopes"]) / self.state["spread"]

    def _design(self, rows: Rows, clip_sd: float = CLIP_SD) -> np.ndarray:
        covariates, _ = self.covariates.transform(rows.visits, clip_sd)
        return np.column_stack([np.ones(len(covariates), dtype=np.float32), covariates, rows.sites])


def are_controls(target: Target, labels: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """The visits from which norms are learnt. Someone who falls ill later is no control at any visit."""
    return strata(subjects, target.strata(labels)).loc[subjects].to_numpy() == 0


def require_controls(controls: int) -> None:
    if controls < FEWEST_CONTROLS:
        raise InputError(
            f"`deviations` needs {FEWEST_CONTROLS} controls with their covariates in every training set, "
            f"and one has {controls}. "
            "Raise `evaluation.inner_folds`, or leave it out."
        )


def _without_rare_levels(design: np.ndarray, rows: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Of `rows`. The slopes of a site or sex with one control would be that person's own values."""
    is_kept = is_shared(np.where(rows[:, None], design, np.nan), medians(design[rows]), subjects)
    is_kept[0] = True  # the intercept
    return design[rows] * is_kept


def _doubt(design: np.ndarray, rows: np.ndarray, subjects: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    """The covariance of the slopes that `rows` give, for a spread of 1. A term that was left out has none."""
    shared = _without_rare_levels(design, rows, subjects).astype(np.float64)
    is_kept = shared.any(axis=0)
    inverse = np.linalg.inv(shared.T * visit_weights(subjects[rows]) @ shared + np.diag(ridges))
    return np.asarray(inverse * np.outer(is_kept, is_kept))


def _regression(
    design: np.ndarray, values: np.ndarray, weights: np.ndarray, ridges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes and the spread around them. `weights` sum to the number of subjects."""
    weighted = design.T * weights
    solver = np.linalg.solve(weighted @ design + np.diag(ridges), weighted)
    slopes = solver.astype(np.float32) @ values
    freedom = float(weights.sum() - np.trace(solver @ design))
    return slopes, np.sqrt(weights.astype(np.float32) @ np.square(values - design @ slopes) / freedom)
