"""Whom unusable files took out of a study. Losing patients faster than controls biases it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from alzray.cohort.cohort import Cohort
from alzray.inputs.items import Item

_UNEVEN_GAP = 0.1

Losses = dict[str, dict[str, int]]  # by stratum, the visits `excluded`, `of` those that had such a file


def losses_by_stratum(cohort: Cohort, items: Mapping[str, Sequence[Item]]) -> dict[str, Losses]:
    """For each input that lost a file."""
    losses = {}
    for name, own in items.items():
        is_excluded = np.array([bool(item.problem) for item in own])
        if not is_excluded.any():
            continue
        was_tried = is_excluded | [item.entry is not None for item in own]
        losses[name] = {
            stratum: {"excluded": int(is_excluded[is_member].sum()), "of": int(was_tried[is_member].sum())}
            for stratum, is_member in cohort.by_stratum().items()
        }
    return losses


def in_words(losses: Losses) -> str:
    parts = [f"{count['excluded']} of {count['of']} {name} ({_share(count):.0%})" for name, count in losses.items()]
    return ", ".join(parts)


def is_uneven(losses: Losses) -> bool:
    """Whether two strata lost shares that differ by ten points, or by more than chance explains."""
    from scipy.stats import fisher_exact

    counts = sorted((count for count in losses.values() if count["of"]), key=_share)
    least, most = counts[0], counts[-1]
    table = [[count["excluded"], count["of"] - count["excluded"]] for count in (least, most)]
    return bool(_share(most) - _share(least) >= _UNEVEN_GAP or fisher_exact(table).pvalue < 0.05)


def _share(count: Mapping[str, int]) -> float:
    return count["excluded"] / max(count["of"], 1)
