"""What is known of a person anyway, and what a model must therefore add to."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import model_validator

from alzray.basics.settings import Settings
from alzray.tables.table import Table, normal_name

_ROLES = ("age", "sex", "site", "head_size")
_TYPO_LIKENESS = 0.8
_MOST_LEVELS = 4  # a number with more is split at its median


class Covariates(Settings):
    age: str | None = None
    sex: str | None = None
    site: str | None = None
    head_size: str | None = None  # only for models that take deviations
    others: dict[str, str] | None = None  # a study gives these beside the rest, under names of its own

    @model_validator(mode="before")
    @classmethod
    def _gather_others(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # A slip in one of our names stays behind, to be refused as an unknown key.
        others = {
            name: column
            for name, column in given.items()
            if name != "others" and not difflib.get_close_matches(str(name).casefold(), _ROLES, cutoff=_TYPO_LIKENESS)
        }
        if not others:
            return given
        ours = {name: column for name, column in given.items() if name not in others}
        return ours | {"others": dict(given.get("others") or {}) | others}

    def all_columns(self) -> dict[str, str]:
        return self.model_dump(include=set(_ROLES), exclude_none=True) | (self.others or {})

    def columns(self) -> dict[str, str]:
        """The demographics, by their roles."""
        return {role: column for role, column in self.all_columns().items() if role != "head_size"}

    def roles_beside(self, outcomes: Sequence[str]) -> list[str]:
        """The demographics whose columns are not among `outcomes`, as age is if it is what is predicted."""
        predicted = set(map(normal_name, outcomes))
        return [role for role, column in self.columns().items() if normal_name(column) not in predicted]

    def amounts(self) -> dict[str, str]:
        """Those of our roles that hold numbers."""
        return self.model_dump(include={"age", "head_size"}, exclude_none=True)

    def values(self, table: Table) -> dict[str, np.ndarray]:
        """The demographics that `table` has, as numbers or as categories."""
        numeric = self.numeric_columns(table)
        found = {}
        for role, column in self.columns().items():
            if table.has(column):
                found[role] = table.numbers(column) if column in numeric else table.categories(column)
        return found

    def numeric_columns(self, table: Table) -> list[str]:
        """Those of the demographics that `table` has."""
        given = {role: column for role, column in self.columns().items() if table.has(column)}
        return [
            column
            for role, column in given.items()
            if role == "age" or (role not in _ROLES and table.is_numeric(column))
        ]


def subgroups(covariates: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each subgroup's title, true for its visits."""
    groups: dict[str, np.ndarray] = {}
    for role, values in covariates.items():
        if values.dtype == object:
            groups |= {f"{role} {level}": values == level for level in sorted(set(values) - {""})}
            continue
        levels = np.unique(values[np.isfinite(values)])
        if len(levels) <= _MOST_LEVELS:
            groups |= {f"{role} {level:g}": values == level for level in levels}
        else:
            median = np.nanmedian(values)
            groups |= {f"{role} under {median:g}": values < median, f"{role} {median:g} and over": values >= median}
    return groups
