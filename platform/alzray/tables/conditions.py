"""A condition on a column's cells, as classes and filters are written."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from alzray.basics.settings import Names, Settings, listed
from alzray.tables.table import Table, as_long_id, normal_name


class Condition(Settings):
    """Values to match, written as a list, or a numeric range with inclusive ends."""

    values: Names = ()
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_values(cls, given: Any) -> Any:
        if isinstance(given, dict) or given is None:
            return given
        return {"values": [str(value) for value in listed(given)]}

    @model_validator(mode="after")
    def _is_values_or_range(self) -> Self:
        if bool(self.values) == self.is_range:
            raise ValueError("give either a list of values, or `min` and `max`.")
        return self

    @property
    def is_range(self) -> bool:
        return self.min is not None or self.max is not None

    def in_words(self) -> str:
        if self.values:
            return " or ".join(self.values)
        if self.min is None:
            return f"{self.max:g} or less"
        return f"{self.min:g} or more" if self.max is None else f"{self.min:g} to {self.max:g}"


def meets(table: Table, column: str, condition: Condition) -> np.ndarray:
    """True for each row whose cell in `column` meets the condition."""
    if condition.values:
        wanted = {as_long_id(value) or _one_spelling(value) for value in condition.values}
        return pd.Series(table.keys(column), dtype=object).isin(wanted).to_numpy()
    low = -np.inf if condition.min is None else condition.min
    high = np.inf if condition.max is None else condition.max
    return (table.numbers(column) >= low) & (table.numbers(column) <= high)


def _one_spelling(value: str) -> str:
    try:
        return f"{float(value.replace(',', '.')):.15g}"
    except ValueError:
        return normal_name(value)
