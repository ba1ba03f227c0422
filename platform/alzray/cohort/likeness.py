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
PLACE_COLUMN = re.compile(r".*(site|cent(er|re)|scanner|hospital|clinic|cohort).*")  # alike within a site, too
_MOST_COLUMNS, _RANDOM_PAIRS = 60, 2000
_CLOSE_SHARE = 0.02  # of random pairs
_LEAST_PAIRS = 10  # to believe that they are different people


class Verdict(enum.Enum):
    SAME = enum.auto()  # measures, such as age, agree
    SAME_BY_CATEGORIES = enum.auto()  # all that there is agrees, but that is only the label, sex and the like
    PARTLY_SAME = enum.auto()  # most pairs differ, but too many are nearly equal
    DIFFERENT = enum.auto()
    UNKNOWN = enum.auto()


@dataclass
class Likeness:
    """Compares pairs of rows with pairs drawn at random."""

    table: Table
    labels: np.ndarray
    inputs: Sequence[str]  # the study's table columns
    ignored: Sequence[str]  # ids, files, sites and the label's own column
    sex: str | None = None

    def verdict(self, pairs: np.ndarray) -> Verdict:
        """`pairs` is (pairs, 2) positions of rows."""
        found, chance = self._distances(pairs), self._chance
        ratios = found.mean() / chance.mean()
        errors = (chance.mean() - found.mean()) / chance.std() * np.sqrt(found.count())
        together, by_chance = ((part / chance.mean()).mean(axis=1) for part in (found, chance))
        measures = [name for name, values in self._columns.items() if values.dtype == float]
        close = int((together <= by_chance.quantile(_CLOSE_SHARE)).sum())
        has_twins = len(measures) >= 3 and close >= 8 + 5 * _CLOSE_SHARE * len(pairs)
        different = Verdict.PARTLY_SAME if has_twins else Verdict.DIFFERENT
        if "sex" in found and found["sex"].gt(0).sum() >= max(2, 0.2 * found["sex"].count()):
            return different
        is_alike = together.mean() < 0.6 and (1 - together.mean()) * np.sqrt(len(pairs)) > 4 * by_chance.std()
        # One steady measure is enough for a model to know a person again, however noisy the other columns are.
        telling = [name for name in measures if name in self.inputs or _AGE.fullmatch(normal_name(name))]
        is_known_again = ratios.get("label", 1) < 0.5 and ((ratios[telling] < 0.3) & (errors[telling] > 5)).any()
        if is_known_again or (is_alike and (ratios[measures] < 0.5).any()):
            return Verdict.SAME
        if is_alike and not measures:
            return Verdict.SAME_BY_CATEGORIES
        # Cohorts that each number their controls first agree in the label, so that alone shows nothing.
        apart = ratios[measures].mean() if measures else ratios.mean()
        return different if len(pairs) >= _LEAST_PAIRS and apart > 0.75 else Verdict.UNKNOWN

    @functools.cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        """Measures as their ranks, with NaN for a gap; categories as whole numbers, with -1."""
        columns = {"label": self.labels}
        skipped = set(map(normal_name, self.ignored))
        names = {normal_name(name): name for name in [*self.table.header, *self.inputs]}
        for key in list(dict.fromkeys([*map(normal_name, self.inputs[: _MOST_COLUMNS // 2]), *names]))[:_MOST_COLUMNS]:
            if key in skipped or PLACE_COLUMN.fullmatch(key) or self.table.lacking([key]):
                continue
            text = pd.Series(self.table.text(key), dtype=object).str.lower().replace("", None)
            numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
            if key == normal_name(self.sex) or (_SEX.fullmatch(key) and "sex" not in columns):
                columns["sex"] = pd.factorize(text)[0]
            elif numbers.count() >= 0.7 * text.count() and numbers.nunique() > 5:
                columns[names[key]] = numbers.rank().to_numpy(dtype=float)
            elif text.nunique() <= 10:
                columns[f"category {key}"] = pd.factorize(text)[0]
        return columns

    @functools.cached_property
    def _chance(self) -> pd.DataFrame:
        distances = self._distances(np.random.default_rng(0).integers(len(self.table), size=(_RANDOM_PAIRS, 2)))
        return distances.mask(np.tile(distances.mean() == 0, (_RANDOM_PAIRS, 1)))

    def _distances(self, pairs: np.ndarray) -> pd.DataFrame:
        distances = {}
        for name, values in self._columns.items():
            first, second = values[pairs].T
            if values.dtype == float:
                distances[name] = np.abs(first - second)
            else:
                distances[name] = np.where((first < 0) | (second < 0), np.nan, first != second)
        return pd.DataFrame(distances)
