"""Inputs as one standardised matrix. All that it learns comes from the training visits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from alzray.basics.errors import InputError
from alzray.basics.files import read_json, write_json
from alzray.cohort.anonymity import is_shared, medians, shared_levels
from alzray.cohort.visits import Arrays, Columns, Visits

_CLIP_SD = 6.0  # a nearly constant feature would otherwise let one new value swamp the rest
_SITE_PRIOR_SAMPLES = 5
_FORMAT = 2


@dataclass
class Encoder:
    """Fills gaps, one-hot encodes categories, drops constants, and removes site means and spreads.

    A missing number becomes the training median. A missing, rare or unseen category becomes the training shares of the
    levels, so that it counts as none of them.
    """

    inputs: Sequence[str]
    site_input: str | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)
    shapes: dict[str, list[int]] = field(default_factory=dict)
    sites: list[str] = field(default_factory=list)
    state: dict[str, np.ndarray] = field(default_factory=dict)

    def fit_transform(self, visits: Visits, subjects: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The matrix (samples, features), and each sample's visit. Without `subjects`, each visit is one."""
        subjects = np.arange(len(visits)) if subjects is None else subjects
        for name in self.inputs:
            values = visits.inputs[name]
            if isinstance(values, Arrays):
                self.shapes[name] = list(values[0].shape[1:])
            else:
                for column in values.categories:
                    self.categories[f"{name}.{column}"] = shared_levels(values[column], subjects)
        matrix, visit_of = self._raw(visits)
        gaps = np.isnan(matrix)
        fill = np.sum(matrix, axis=0, where=~gaps) / np.maximum((~gaps).sum(axis=0), 1).astype(np.float32)
        numeric = self._table_numbers(visits)
        centres = medians(matrix[:, numeric])
        is_known = is_shared(matrix[:, numeric], centres, subjects[visit_of])
        fill[numeric] = np.where(is_known, centres, 0)
        gaps[:, numeric[~is_known]] = True
        np.copyto(matrix, fill, where=gaps)
        kept = np.flatnonzero(matrix.min(axis=0) < matrix.max(axis=0))
        kept = kept if len(kept) else np.zeros(1, dtype=np.int64)  # estimators need a column, even a constant one
        varying = matrix[:, kept]
        mean, spread = varying.mean(axis=0, dtype=np.float64), varying.std(axis=0)
        self.state = {
            "kept": kept,
            "fill": fill[kept],
            "mean": mean.astype(np.float32),
            "scale": np.where(spread > 0, spread, 1),
        }
        matrix = self._standardised(varying)
        if self.site_input:
            self.sites = shared_levels(self._site_of(visits), subjects)
            self._fit_sites(matrix, self._site_of(visits)[visit_of])
        return self._harmonised(matrix, visits, visit_of), visit_of

    def transform(self, visits: Visits) -> tuple[np.ndarray, np.ndarray]:
        matrix, visit_of = self._raw(visits)
        matrix = matrix[:, self.state["kept"]]
        np.copyto(matrix, self.state["fill"], where=np.isnan(matrix))
        return self._harmonised(self._standardised(matrix), visits, visit_of), visit_of

    def filled(self, visits: Visits) -> dict[str, np.ndarray]:
        """For each table column, the visits whose cell `transform` would have to fill."""
        found: dict[str, np.ndarray] = {}
        for name in self.inputs:
            if isinstance(values := visits.inputs[name], Columns):
                found |= dict(zip(values.names, np.isnan(values.numbers).T, strict=True))
                for column, cells in values.categories.items():
                    found[column] = ~np.isin(cells, self.categories[f"{name}.{column}"])
        return found

    def save(self, folder: Path) -> None:
        described = {"format": _FORMAT, "categories": self.categories, "shapes": self.shapes, "sites": self.sites}
        write_json(folder / "encoder.json", described)
        save_file(
            {key: np.ascontiguousarray(value) for key, value in self.state.items()}, folder / "encoder.safetensors"
        )

    def load(self, folder: Path) -> None:
        stored = read_json(folder / "encoder.json")
        self.categories, self.shapes, self.sites = stored["categories"], stored["shapes"], stored["sites"]
        self.state = load_file(folder / "encoder.safetensors")
        if "format" not in stored:  # format 1 has a 0 in place of the median of each column that had no gap
            self.state["fill"] = np.where(self.state["fill"] == 0, self.state["mean"], self.state["fill"])

    def _table_numbers(self, visits: Visits) -> np.ndarray:
        """The positions in the raw matrix of the tables' numeric columns."""
        positions: list[int] = []
        start, first = 0, visits.take(np.zeros(1, dtype=int), self.inputs)
        for name, values in first.inputs.items():
            if isinstance(values, Columns):
                positions += range(start, start + len(values.names))
                start += self._block(name, values)[0].shape[1]
            else:
                start += math.prod(self.shapes[name])
        return np.array(positions, dtype=int)

    def _standardised(self, matrix: np.ndarray) -> np.ndarray:
        matrix -= self.state["mean"]
        matrix /= self.state["scale"]
        return np.ascontiguousarray(np.clip(matrix, -_CLIP_SD, _CLIP_SD, out=matrix))

    def _raw(self, visits: Visits) -> tuple[np.ndarray, np.ndarray]:
        blocks = [self._block(name, visits.inputs[name]) for name in self.inputs]
        counts = np.max([samples for _, samples in blocks], axis=0)
        visit_of = np.repeat(np.arange(len(counts)), counts)
        columns = []
        for name, (block, samples) in zip(self.inputs, blocks, strict=True):
            if len(block) != len(visit_of) and (samples != 1).any():
                raise InputError(
                    f"input '{name}' has a different number of slices or windows than the model's other inputs. "
                    "Give each a model of its own, and stack them."
                )
            columns.append(block if len(block) == len(visit_of) else block[visit_of])
        if not any(block.shape[1] for block in columns):  # every category was too rare to learn from
            return np.zeros((len(visit_of), 1), dtype=np.float32), visit_of
        return columns[0] if len(columns) == 1 else np.hstack(columns), visit_of

    def _block(self, name: str, values: Columns | Arrays) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(values, Arrays):
            arrays = [np.array(values[position], dtype=np.float32) for position in range(len(values))]
            if odd := next((array.shape[1:] for array in arrays if list(array.shape[1:]) != self.shapes[name]), None):
                raise InputError(
                    f"input '{name}' comes in different sizes, {tuple(self.shapes[name])} and {odd}. "
                    "Resize the pictures, or train with the image input's `side` set."
                )
            return np.concatenate(arrays).reshape(-1, arrays[0][0].size), np.array([len(array) for array in arrays])
        parts = [values.numbers.astype(np.float32)]
        for column in values.categories:
            levels = np.array(self.categories[f"{name}.{column}"], dtype=object)
            one_hot = (values[column][:, None] == levels).astype(np.float32)
            one_hot[~one_hot.any(axis=1)] = np.nan  # an unseen category counts as missing
            parts.append(one_hot[:, 1:] if len(levels) == 2 else one_hot)
        return np.hstack(parts), np.ones(len(values), dtype=int)

    def _site_of(self, visits: Visits) -> np.ndarray:
        sites = visits.inputs[str(self.site_input)]
        assert isinstance(sites, Columns)
        return next(iter(sites.categories.values()))

    def _fit_sites(self, matrix: np.ndarray, sites: np.ndarray) -> None:
        shift, spread = np.zeros((2, len(self.sites), matrix.shape[1]), dtype=np.float32)
        for index, site in enumerate(self.sites):
            rows = matrix[sites == site]
            trust = len(rows) / (len(rows) + _SITE_PRIOR_SAMPLES)  # small sites are shrunk towards the whole cohort
            shift[index], spread[index] = trust * rows.mean(axis=0), np.sqrt(trust * rows.var(axis=0) + 1 - trust)
        self.state |= {"site_shift": shift, "site_spread": spread}

    def _harmonised(self, matrix: np.ndarray, visits: Visits, visit_of: np.ndarray) -> np.ndarray:
        for index, site in enumerate(self.sites):
            rows = self._site_of(visits)[visit_of] == site
            matrix[rows] = (matrix[rows] - self.state["site_shift"][index]) / self.state["site_spread"][index]
        return matrix
