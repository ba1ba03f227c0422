"""How a study chose among the rows of one file. A target may refuse a choice that depends on the outcome."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from alzray.tables.table import Table


@dataclass(frozen=True)
class Selection:
    """Each array has an entry for every row of `table`."""

    table: Table
    subjects: np.ndarray
    meets_filter: Mapping[str, np.ndarray]  # by column
    is_wanted: np.ndarray  # it is kept, or left out only for lack of a label
    is_kept: np.ndarray
    order: np.ndarray | None  # rises with a subject's visits, if the study names such a column
    takes_first_visits: bool  # by that order
