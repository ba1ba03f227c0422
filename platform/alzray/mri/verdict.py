"""From quality measures to a score, and to the reason why a scan is not trained on."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

PASS_SCORE = 0.5


class _Check(NamedTuple):
    measure: str
    good: float  # a good scan's value
    limit: float
    failure: str  # what it means to be past the limit

    def score(self, measures: Mapping[str, float]) -> float:
        """A straight line that gives `PASS_SCORE` at the limit and 1 at a good scan's value."""
        margin = (measures[self.measure] - self.limit) / (self.good - self.limit)
        return PASS_SCORE * (1 + margin)


# docs/mri.md has the evidence for these limits.
_CHECKS = (
    _Check("overlap", 0.97, 0.92, "the brain's outline does not fit the template"),
    _Check(
        "correlation", 0.70, 0.49, "the brain does not look like the template (noise, a wrong orientation, or not T1)"
    ),
    _Check("tissue_contrast", 0.15, 0.05, "white matter is not brighter than the cortex, as it is in a T1 scan"),
    _Check("enhanced_ml", 0.0, 0.03, "the choroid plexus or the deep veins are bright, as after a contrast agent"),
    _Check("coverage", 1.0, 0.95, "part of the brain is outside the field of view"),
    _Check("distortion", 1.05, 1.33, "the brain had to be stretched to fit"),
    _Check("icv_ml", 1000.0, 700.0, "the skull is too small for an adult's"),
    _Check("icv_ml", 1900.0, 2400.0, "the skull is too large"),
)
MEASURES = frozenset(check.measure for check in _CHECKS)
_CHECKS_WITHOUT_REGISTRATION = (_Check("overlap", 0.95, 0.75, "the scan is not in MNI space"),)


def against_limits(measures: Mapping[str, float], registered: bool = True) -> list[tuple[str, float, str, bool]]:
    """For each of `measures` that is judged: its name, its value, its limits in words, and whether it meets them."""
    rows = []
    for name, value in measures.items():
        own = [check for check in (_CHECKS if registered else _CHECKS_WITHOUT_REGISTRATION) if check.measure == name]
        limits = [f"{'≥' if check.good > check.limit else '≤'} {check.limit:g}" for check in own]
        if own:
            rows.append((name, value, ", ".join(limits), all(check.score(measures) >= PASS_SCORE for check in own)))
    return rows


def judge(measures: Mapping[str, float], registered: bool = True) -> tuple[float, str]:
    """Returns the worst measure's score, from 0 to 1, and a reason, which is empty unless the scan fails.

    Scans that another tool normalised may be tissue maps, so only their outline is judged, and loosely.
    """
    checks = _CHECKS if registered else _CHECKS_WITHOUT_REGISTRATION
    for check in checks:
        if math.isnan(measures[check.measure]):  # no comparison with it is true, so it would pass
            return 0.0, f"its {check.measure} cannot be measured, as in a mask or an image of one value"
    worst = min(checks, key=lambda check: (check.score(measures), check.measure))
    score = worst.score(measures)
    reason = ""
    if score < PASS_SCORE:
        reason = f"{worst.failure}: {worst.measure} is {measures[worst.measure]:.4g}, the limit {worst.limit:g}"
    return min(max(score, 0.0), 1.0), reason
