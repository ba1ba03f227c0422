"""From quality measures to a score, and to the reason why a scan is not trained on."""

from __future__ import annotations

from collections.abc import Mapping

PASS_SCORE = 0.5
# Measure, a good scan's value, the limit, and what it means to be past it. docs/mri.md has the evidence.
_LIMITS = (
    ("overlap", 0.97, 0.92, "the brain's outline does not fit the template"),
    ("correlation", 0.70, 0.49, "the brain does not look like the template (noise, a wrong orientation, or not T1)"),
    ("coverage", 1.0, 0.95, "part of the brain is outside the field of view"),
    ("distortion", 1.05, 1.33, "the brain had to be stretched to fit"),
    ("icv_ml", 1000.0, 700.0, "the skull is too small for an adult's"),
    ("icv_ml", 1900.0, 2400.0, "the skull is too large"),
)


def judge(measures: Mapping[str, float], registered: bool = True) -> tuple[float, str]:
    """A score from 0 to 1, set by the worst measure, and the reason if it is under `PASS_SCORE`.

    Scans that another tool normalised may be tissue maps, so only their outline is judged, and loosely.
    """
    limits = _LIMITS if registered else (("overlap", 0.95, 0.75, "the scan is not in MNI space"),)
    score, name, limit, meaning = min(
        (PASS_SCORE * (1 + (measures[name] - limit) / (good - limit)), name, limit, meaning)
        for name, good, limit, meaning in limits
    )
    reason = f"{meaning}: {name} is {measures[name]:.4g}, the limit {limit:g}" if score < PASS_SCORE else ""
    return min(max(score, 0.0), 1.0), reason
