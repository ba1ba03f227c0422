"""Inputs as one standardised matrix. All that it learns comes from the training visits."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from alzray.basics.errors import InputError
from alzray.basics.files import read_json, write_json
from alzray.cohort.anonymity import is_shared, medians, shared_levels
from alzray.cohort.visits import Arrays, Columns, Texts, Visits
from alzray.models.sites import site_terms
from alzray.models.vocabulary import Vocabulary

CLIP_SD = 6.0  # a nearly constant feature would otherwise let one new value swamp the rest
_FORMAT = 2
_SPARES_GAPS = "site_spares_gaps"  # a model of format 1 lacks this key, and was trained on shifted gaps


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
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)
    sites: list[str] = field(default_factory=list)
    state: dict[str, np.ndarray] = field(default_factory=dict)

    def fit_transform(
        self, visits: Visits, subjects: np.ndarray | None = None, contrasts: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the matrix (samples, features), and the position of each sample's visit.

        Without `subjects`, each visit counts as a subject of its own. With the target's `contrasts` of their labels, a
        site keeps what it owes to its patients.
        """
        if subjects is None:
            subjects = np.arange(len(visits))
        self._fit_layout(visits, subjects)
        matrix, visit_of = self._raw(visits)
        is_measured = ~np.isnan(matrix) if self.site_input else None
        fill = self._fill_training_gaps(matrix, self._numeric_positions(visits), subjects[visit_of])

        kept = np.flatnonzero(matrix.min(axis=0) < matrix.max(axis=0))
        if len(kept) == 0:  # estimators need a column, even a constant one
            kept = np.zeros(1, dtype=np.int64)
        matrix = matrix[:, kept]
        spread = self._with_one_spread_per_text(matrix.std(axis=0), kept, visits)
        self.state = {
            "kept": kept,
            "fill": fill[kept],
            "mean": matrix.mean(axis=0, dtype=np.float64).astype(np.float32),
            "scale": np.where(spread > 0, spread, 1),
        }
        matrix = self._standardised(matrix)
        if is_measured is not None:
            is_measured = is_measured[:, kept]
            self.sites = shared_levels(self._site_of(visits), subjects)
            by_row = None if contrasts is None else contrasts[visit_of]
            shift, spread = site_terms(matrix, is_measured, self.at_sites(visits)[visit_of], by_row)
            self.state |= {"site_shift": shift, "site_spread": spread, _SPARES_GAPS: np.ones(1, dtype=np.float32)}
        return self._harmonised(matrix, is_measured, visits, visit_of), visit_of

    def transform(self, visits: Visits, clip_sd: float = CLIP_SD) -> tuple[np.ndarray, np.ndarray]:
        matrix, visit_of = self._raw(visits)
        matrix = matrix[:, self.state["kept"]]
        is_measured = ~np.isnan(matrix)
        np.copyto(matrix, self.state["fill"], where=~is_measured)
        matrix = self._standardised(matrix, clip_sd)
        return self._harmonised(matrix, is_measured, visits, visit_of, clip_sd), visit_of

    def filled(self, visits: Visits) -> dict[str, np.ndarray]:
        """For each table column and each input of vectors, the visits in which `transform` would fill a gap."""
        found: dict[str, np.ndarray] = {}
        is_kept = self.by_array_input(np.ones(len(self.state["kept"])), visits)
        for name in self.inputs:
            values = visits.inputs[name]
            if isinstance(values, Columns):
                found |= dict(zip(values.names, np.isnan(values.numbers).T, strict=True))
                for column, cells in values.categories.items():
                    found[column] = ~np.isin(cells, self.categories[f"{name}.{column}"])
            elif len(self.shapes[name]) == 1 and name not in self.vocabularies:
                found[name] = np.zeros(len(values), dtype=bool)
                for position in np.flatnonzero(values.present()).tolist():
                    found[name][position] = np.isnan(values[position][:, is_kept[name] > 0]).any()
        if self.site_input:
            (column,) = self._site_columns(visits).categories
            found[column] = found.get(column, False) | ~self.at_sites(visits).any(axis=1)
        return found

    def measured(self, visits: Visits) -> np.ndarray:
        """Marks the cells of `transform`'s matrix that are amounts, and neither categories nor filled gaps."""
        is_amount = np.concatenate([np.arange(width) < amounts for _, amounts, width in self._layout(visits)])
        return (~np.isnan(self._raw(visits)[0]) & is_amount)[:, self.state["kept"]]

    def at_sites(self, visits: Visits) -> np.ndarray:
        """Marks each visit's site among those that are harmonised, as (visits, sites)."""
        if not self.sites:
            return np.zeros((len(visits), 0), dtype=bool)
        return self._site_of(visits)[:, None] == np.array(self.sites, dtype=object)

    def names(self, visits: Visits, with_levels: bool = False) -> list[str]:
        """Of the columns of `transform`'s matrix. An array without names has "", and by default so has a category."""
        names: list[tuple[str, str]] = []
        for name, _, width in self._layout(visits):
            values = visits.inputs[name]
            own = list(self.vocabularies.get(name, values).names)
            if with_levels and isinstance(values, Columns):
                for column in values.categories:
                    levels = self.categories[f"{name}.{column}"]
                    own += [f"{column}: {level}" for level in (levels[1:] if len(levels) == 2 else levels)]
            names += [(name, column) for column in [*own, *[""] * (width - len(own))]]
        distinct = distinct_names(names) or [""]  # the constant that stands in when every category was too rare
        return [distinct[position] for position in self.state["kept"]]

    def by_array_input(self, values: np.ndarray, visits: Visits) -> dict[str, np.ndarray]:
        """Hands a value for each column of the matrix back to the array inputs. A dropped column gets 0."""
        layout = self._layout(visits)
        ends = np.cumsum([width for _, _, width in layout])
        raw = np.zeros(ends[-1])
        raw[self.state["kept"]] = values
        blocks = zip(self.inputs, np.split(raw, ends[:-1]), strict=True)
        return {name: block for name, block in blocks if name in self.shapes}

    def save(self, folder: Path) -> None:
        described = {"format": _FORMAT, "categories": self.categories, "shapes": self.shapes, "sites": self.sites}
        vocabularies = {name: vars(vocabulary) for name, vocabulary in self.vocabularies.items()}
        write_json(folder / "encoder.json", described | {"vocabularies": vocabularies})
        state = {key: np.ascontiguousarray(value) for key, value in self.state.items()}
        save_file(state, folder / "encoder.safetensors")

    def load(self, folder: Path) -> None:
        stored = read_json(folder / "encoder.json")
        self.categories = stored["categories"]
        self.shapes = stored["shapes"]
        self.sites = stored["sites"]
        self.vocabularies = {name: Vocabulary(**own) for name, own in stored.get("vocabularies", {}).items()}
        self.state = load_file(folder / "encoder.safetensors")
        if "format" not in stored:  # format 1 has a 0 in place of the median of each column that had no gap
            self.state["fill"] = np.where(self.state["fill"] == 0, self.state["mean"], self.state["fill"])

    def _fit_layout(self, visits: Visits, subjects: np.ndarray) -> None:
        """Learns each array's shape and each category's levels, which decide the columns of the raw matrix."""
        for name in self.inputs:
            values = visits.inputs[name]
            if isinstance(values, Texts):
                self.vocabularies[name] = Vocabulary.fit(values, subjects)
                self.shapes[name] = [len(self.vocabularies[name].words)]
            elif isinstance(values, Arrays):
                self.shapes[name] = list(values[0].shape[1:])
            else:
                for column in values.categories:
                    self.categories[f"{name}.{column}"] = shared_levels(values[column], subjects)

    @staticmethod
    def _fill_training_gaps(matrix: np.ndarray, numeric: np.ndarray, subjects: np.ndarray) -> np.ndarray:
        """Fills `matrix` in place, and returns the value that fills each column.

        That is the median for the tables' numbers, which are at the positions `numeric`, and the mean for the rest.
        """
        gaps = np.isnan(matrix)
        counts = np.maximum((~gaps).sum(axis=0), 1).astype(np.float32)
        fill = np.sum(matrix, axis=0, where=~gaps) / counts
        centres = medians(matrix[:, numeric])
        # A column that would give away the values of a few subjects is set to 0 throughout.
        may_store = is_shared(matrix[:, numeric], centres, subjects)
        fill[numeric] = np.where(may_store, centres, 0)
        gaps[:, numeric[~may_store]] = True
        np.copyto(matrix, fill, where=gaps)
        return fill

    def _numeric_positions(self, visits: Visits) -> np.ndarray:
        """The positions in the raw matrix of the tables' numeric columns."""
        positions: list[int] = []
        start = 0
        for name, amounts, width in self._layout(visits):
            if name not in self.shapes:
                positions += range(start, start + amounts)
            start += width
        return np.array(positions, dtype=int)

    def _layout(self, visits: Visits) -> list[tuple[str, int, int]]:
        """For each input, how many columns of the raw matrix are amounts, and how many it has in all."""
        layout = []
        for name, values in visits.take(np.zeros(1, dtype=int), self.inputs).inputs.items():
            if isinstance(values, Columns):
                layout.append((name, len(values.names), self._table_block(name, values).shape[1]))
            elif name in self.vocabularies:
                layout.append((name, 0, self.shapes[name][0]))
            else:
                layout.append((name, math.prod(self.shapes[name]), math.prod(self.shapes[name])))
        return layout

    def _with_one_spread_per_text(self, spread: np.ndarray, kept: np.ndarray, visits: Visits) -> np.ndarray:
        """A text's words are scaled together. One by one, the rarest would count as much as any."""
        start = 0
        for name, _, width in self._layout(visits):
            is_own = (start <= kept) & (kept < start + width)
            if name in self.vocabularies and is_own.any():
                spread[is_own] = np.sqrt(np.square(spread[is_own]).mean())
            start += width
        return spread

    def _standardised(self, matrix: np.ndarray, clip_sd: float = CLIP_SD) -> np.ndarray:
        matrix -= self.state["mean"]
        matrix /= self.state["scale"]
        return np.ascontiguousarray(np.clip(matrix, -clip_sd, clip_sd, out=matrix))

    def _raw(self, visits: Visits) -> tuple[np.ndarray, np.ndarray]:
        """The inputs side by side, with NaN for gaps, and the position of each sample's visit."""
        blocks = [self._block(name, visits.inputs[name]) for name in self.inputs]
        samples_per_visit = np.max([counts for _, counts in blocks], axis=0)
        visit_of = np.repeat(np.arange(len(samples_per_visit)), samples_per_visit)
        aligned = []
        for name, (block, counts) in zip(self.inputs, blocks, strict=True):
            if len(block) == len(visit_of):
                aligned.append(block)
            elif (counts == 1).all():  # a visit's one row is repeated for each of its samples
                aligned.append(block[visit_of])
            else:
                raise InputError(
                    f"input '{name}' has a different number of slices or windows than the model's other inputs. "
                    "Give each a model of its own, and stack them."
                )
        if all(block.shape[1] == 0 for block in aligned):  # every category was too rare to learn from
            return np.zeros((len(visit_of), 1), dtype=np.float32), visit_of
        if len(aligned) == 1:  # spares a copy
            return aligned[0], visit_of
        return np.hstack(aligned), visit_of

    def _block(self, name: str, values: Columns | Arrays) -> tuple[np.ndarray, np.ndarray]:
        """One input as (samples, features), and the number of samples in each visit."""
        if isinstance(values, Texts):
            values = self.vocabularies[name].weights(values)
        if isinstance(values, Arrays):
            return self._array_block(name, values)
        return self._table_block(name, values), np.ones(len(values), dtype=int)

    def _array_block(self, name: str, values: Arrays) -> tuple[np.ndarray, np.ndarray]:
        arrays = [np.array(values[position], dtype=np.float32) for position in range(len(values))]
        expected = tuple(self.shapes[name])
        for array in arrays:
            if array.shape[1:] != expected:
                raise InputError(
                    f"input '{name}' comes in different sizes, {expected} and {array.shape[1:]}, "
                    "but a classifier needs one. For pictures, train with the image input's `side` set."
                )
        block = np.concatenate(arrays).reshape(-1, math.prod(expected))
        return block, np.array([len(array) for array in arrays])

    def _table_block(self, name: str, values: Columns) -> np.ndarray:
        parts = [values.numbers.astype(np.float32)]
        for column in values.categories:
            levels = np.array(self.categories[f"{name}.{column}"], dtype=object)
            one_hot = (values[column][:, None] == levels).astype(np.float32)
            one_hot[~one_hot.any(axis=1)] = np.nan  # an unseen category counts as missing
            if len(levels) == 2:  # one column says it all
                one_hot = one_hot[:, 1:]
            parts.append(one_hot)
        return np.hstack(parts)

    def _site_columns(self, visits: Visits) -> Columns:
        sites = visits.inputs[str(self.site_input)]
        assert isinstance(sites, Columns)
        return sites

    def _site_of(self, visits: Visits) -> np.ndarray:
        return next(iter(self._site_columns(visits).categories.values()))

    def _harmonised(
        self,
        matrix: np.ndarray,
        is_measured: np.ndarray | None,
        visits: Visits,
        visit_of: np.ndarray,
        clip_sd: float = CLIP_SD,
    ) -> np.ndarray:
        """Removes each known site's mean and spread, in place. A filled gap has neither."""
        if is_measured is None or not self.sites:
            return matrix
        for index, rows in enumerate(self.at_sites(visits)[visit_of].T):
            without_site = (matrix[rows] - self.state["site_shift"][index]) / self.state["site_spread"][index]
            if _SPARES_GAPS in self.state:
                without_site = np.where(is_measured[rows], without_site.clip(-clip_sd, clip_sd), matrix[rows])
            matrix[rows] = without_site
        return matrix


def distinct_names(columns: Sequence[tuple[str, str]]) -> list[str]:
    """Each is an input and a column of it. One that two inputs have gets its input's name in front."""
    uses = Counter(column for _, column in columns)
    return [f"{name}.{column}" if column and uses[column] > 1 else column for name, column in columns]
