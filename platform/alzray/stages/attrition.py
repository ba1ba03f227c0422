"""Whom unusable files took out of a study. Losing patients faster than controls biases it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alzray.cohort.cohort import Cohort
from alzray.inputs.prepare import Item


def exclusions_by_class(cohort: Cohort, items: Mapping[str, Sequence[Item]]) -> dict[str, dict[str, dict[str, Any]]]:
    """For each input that lost a file, and each class: the visits `excluded`, `of` those that had such a file."""
    counts = {}
    for name, own in items.items():
        is_excluded = np.array([bool(item.problem) for item in own])
        was_tried = is_excluded | [item.entry is not None for item in own]
        if is_excluded.any():
            counts[name] = {
                title: {
                    "excluded": int(is_excluded[cohort.labels == label].sum()),
                    "of": int(was_tried[cohort.labels == label].sum()),
                }
                for label, title in enumerate(cohort.classes)
            }
    return counts


def in_words(by_class: Mapping[str, Mapping[str, int]]) -> str:
    return ", ".join(
        f"{count['excluded']} of {count['of']} {title} ({count['excluded'] / max(count['of'], 1):.0%})"
        for title, count in by_class.items()
    )


def is_uneven(by_class: Mapping[str, Mapping[str, int]]) -> bool:
    """Whether two classes lost shares that differ by ten points, or by more than chance explains."""
    from scipy.stats import fisher_exact

    counts = sorted((c for c in by_class.values() if c["of"]), key=lambda count: count["excluded"] / count["of"])
    least, most = counts[0], counts[-1]
    table = [[count["excluded"], count["of"] - count["excluded"]] for count in (least, most)]
    gap = most["excluded"] / most["of"] - least["excluded"] / least["of"]
    return bool(gap >= 0.1 or fisher_exact(table).pvalue < 0.05)
