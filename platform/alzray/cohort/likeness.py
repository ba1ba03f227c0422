"""What the rows themselves say about whether two subjects are one person."""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from alzray.tables.table import Table, normal_name

_SEX = re.compile(r"(pt)?(sex|gender)|m/f|male|female")
_AGE = re.compile(r"age\b.*|.*birth.*")
# Different people at one site agree in these columns, so they say nothing about a person.
PLACE_COLUMN = re.compile(r".*(site|cent(er|re)|scanner|hospital|clinic|cohort).*")

# Which columns are compared.
_MOST_COLUMNS = 60
_LEAST_NUMERIC_SHARE = 0.7  # of a measure's filled cells
_LEAST_MEASURE_VALUES = 6
_MOST_CATEGORIES = 10

# A ratio is the pairs' mean distance over that of random pairs: 0 for equal rows, and about 1 for strangers.
_RANDOM_PAIRS = 2000
_STEADY_RATIO = 0.3  # under this, one measure gives a person away
_AGREEING_RATIO = 0.5  # under this, a column agrees
_ALIKE_RATIO = 0.6  # under this, rows are alike over all their columns
_APART_RATIO = 0.75  # over this, they are different people
_STEADY_ERRORS = 5  # standard errors under chance
_ALIKE_ERRORS = 4
_LEAST_PAIRS = 10  # to believe that they are different people
_SEX_MISMATCH_SHARE = 0.2  # of the pairs; fewer may be slips in typing

# A pair is close if it is nearer than all but this share of random pairs.
_CLOSE_SHARE = 0.02
_LEAST_MEASURES_FOR_CLOSE = 3


class Verdict(enum.Enum):
    SAME = enum.auto()  # measures, such as age, agree
    SAME_BY_CATEGORIES = enum.auto()  # all that there is agrees, but that is only the label, sex and the like
    PARTLY_SAME = enum.auto()  # most pairs differ, but too many are nearly equal
    DIFFERENT = enum.auto()
    UNKNOWN = enum.auto()


@dataclass
class Likeness:
    """Judges pairs of rows by comparing them with pairs drawn at random.

    A measure is a column of numbers with many values, such as age. The other columns are categories.
    """

    table: Table
    labels: np.ndarray
    inputs: Sequence[str]  # the study's table columns
    ignored: Sequence[str]  # ids, files, sites and the label's own column
    sex: str | None = None

    def verdict(self, pairs: np.ndarray) -> Verdict:
        """Judges the pairs as a whole. `pairs` holds positions of rows, and has the shape (pairs, 2)."""
        distances = self._distances(pairs)
        ratios = distances.mean() / self._chance.mean()  # of each column
        pair_ratios = self._pair_ratios(distances)
        chance_ratios = self._pair_ratios(self._chance)
        has_close_pairs = self._has_close_pairs(pair_ratios, chance_ratios)
        different = Verdict.PARTLY_SAME if has_close_pairs else Verdict.DIFFERENT

        if _sexes_differ(distances):
            return different
        if self._has_steady_measure(distances, ratios):
            return Verdict.SAME
        if _are_alike(pair_ratios, chance_ratios):
            if not self._measures:
                return Verdict.SAME_BY_CATEGORIES
            if (ratios[self._measures] < _AGREEING_RATIO).any():
                return Verdict.SAME
        # Cohorts that each number their controls first agree in the label, so that alone shows nothing.
        mean_ratio = ratios[self._measures].mean() if self._measures else ratios.mean()
        if len(pairs) >= _LEAST_PAIRS and mean_ratio > _APART_RATIO:
            return different
        return Verdict.UNKNOWN

    def _pair_ratios(self, distances: pd.DataFrame) -> pd.Series:
        """Each pair's ratio, averaged over the columns."""
        return (distances / self._chance.mean()).mean(axis=1)

    def _has_close_pairs(self, pair_ratios: pd.Series, chance_ratios: pd.Series) -> bool:
        """Whether far more of the pairs are nearly equal than chance would give."""
        if len(self._measures) < _LEAST_MEASURES_FOR_CLOSE:
            return False
        close = int((pair_ratios <= chance_ratios.quantile(_CLOSE_SHARE)).sum())
        # This is five times the number expected, with a margin for small cohorts.
        too_many = 8 + 5 * _CLOSE_SHARE * len(pair_ratios)
        return close >= too_many

    def _has_steady_measure(self, distances: pd.DataFrame, ratios: pd.Series) -> bool:
        """Whether the label agrees, and so does the age or an input.

        One steady measure is enough for a model to know a person again, however noisy the other columns are.
        """
        label_agrees = ratios["label"] < _AGREEING_RATIO
        if not label_agrees:
            return False
        errors = (self._chance.mean() - distances.mean()) / self._chance.std() * np.sqrt(distances.count())
        telling = [name for name in self._measures if name in self.inputs or _AGE.fullmatch(normal_name(name))]
        is_steady = (ratios[telling] < _STEADY_RATIO) & (errors[telling] > _STEADY_ERRORS)
        return bool(is_steady.any())

    @functools.cached_property
    def _measures(self) -> list[str]:
        return [name for name, values in self._columns.items() if values.dtype == float]

    @functools.cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        """The columns to compare. A measure holds ranks, with NaN for a gap. A category holds codes, with -1."""
        columns = {"label": self.labels}
        ignored = {normal_name(name) for name in self.ignored}
        spelling = {normal_name(name): name for name in [*self.table.header, *self.inputs]}
        first_inputs = [normal_name(name) for name in self.inputs[: _MOST_COLUMNS // 2]]
        keys = list(dict.fromkeys([*first_inputs, *spelling]))
        for key in keys[:_MOST_COLUMNS]:
            if key in ignored or PLACE_COLUMN.fullmatch(key) or self.table.lacking([key]):
                continue
            text = pd.Series(self.table.text(key), dtype=object).str.lower().replace("", None)
            numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
            is_numeric = numbers.count() >= _LEAST_NUMERIC_SHARE * text.count()
            if key == normal_name(self.sex) or (_SEX.fullmatch(key) and "sex" not in columns):
                columns["sex"] = pd.factorize(text)[0]
            elif is_numeric and numbers.nunique() >= _LEAST_MEASURE_VALUES:
                columns[spelling[key]] = numbers.rank().to_numpy(dtype=float)
            elif text.nunique() <= _MOST_CATEGORIES:
                columns[f"category {key}"] = pd.factorize(text)[0]
        return columns

    @functools.cached_property
    def _chance(self) -> pd.DataFrame:
        """The distances of random pairs. A column in which they never differ is all NaN."""
        pairs = np.random.default_rng(0).integers(len(self.table), size=(_RANDOM_PAIRS, 2))
        distances = self._distances(pairs)
        is_constant = distances.mean() == 0
        return distances.mask(np.tile(is_constant, (_RANDOM_PAIRS, 1)))

    def _distances(self, pairs: np.ndarray) -> pd.DataFrame:
        """For each pair and column: the difference in rank, or whether the categories differ. A gap gives NaN."""
        distances = {}
        for name, values in self._columns.items():
            first, second = values[pairs].T
            if values.dtype == float:
                distances[name] = np.abs(first - second)
            else:
                distances[name] = np.where((first < 0) | (second < 0), np.nan, first != second)
        return pd.DataFrame(distances)


def _sexes_differ(distances: pd.DataFrame) -> bool:
    if "sex" not in distances:
        return False
    mismatches = distances["sex"].gt(0).sum()
    return mismatches >= max(2, _SEX_MISMATCH_SHARE * distances["sex"].count())


def _are_alike(pair_ratios: pd.Series, chance_ratios: pd.Series) -> bool:
    """Whether the pairs are much nearer than random ones over all columns, and by more than luck."""
    ratio = pair_ratios.mean()
    is_beyond_luck = (1 - ratio) * np.sqrt(len(pair_ratios)) > _ALIKE_ERRORS * chance_ratios.std()
    return ratio < _ALIKE_RATIO and is_beyond_luck
