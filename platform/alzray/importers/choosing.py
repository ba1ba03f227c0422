"""Which of a visit's T1 scans is used, and which is kept in reserve."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alzray.basics.errors import BadFile
from alzray.importers.download import Imported

SPARE = "t1_spare"  # the cohort's column
_CONTRAST_AGENT = re.compile(
    r"(?<![a-z])(ce-(?!no)|gado?(?![a-z])|gadolinium|gd(?![a-z])|post.?(contrast|gad))|\+c(?![a-z])"
)
# What a scan's name or description says against it, the worst first.
_DRAWBACKS = {
    "covers only a part of the head": r"hippo|slab",
    "is not a plain magnitude image": r"part-(phase|real|imag)|echo-\d",
    "is a reformat": r"(?<=.)_mpr_(cor|tra|sag|ax)|reformat",
    "is an ultrafast scan": r"^(cs|hs)_|ultrafast|wave.?caipi",
    "lacks distortion correction": r"[_-]nd(?![a-z])",
}
_THICKEST_VOXEL_MM = 2.1
_LEAST_FIELD_MM = 130.0


@dataclass(frozen=True)
class Candidate:
    """A T1 scan. Of those without a drawback, the one with the lowest `rank` is preferred."""

    path: Path
    description: str
    rank: tuple[Any, ...] = ()


def is_without_agent(description: str, imported: Imported) -> bool:
    """A scan with a contrast agent is left out, since its bright vessels and membranes would count as tissue."""
    if _CONTRAST_AGENT.search(description.lower()):
        imported.leave_out("scan with a contrast agent", description)
        return False
    return True


def chosen_scans(candidates: Sequence[Candidate], imported: Imported, tie: str) -> list[Candidate]:
    """The scan to use, and then any spare. `tie` says what `rank` stands for."""
    if len(candidates) == 1:
        return list(candidates)
    drawbacks = {candidate: _drawbacks(candidate) for candidate in candidates}
    best, *others = sorted(candidates, key=lambda own: (list(drawbacks[own].values()), own.rank, own.path))
    for other in others:
        reasons = [reason for reason, has in drawbacks[other].items() if has and not drawbacks[best][reason]]
        reason = f"this one {reasons[0]}" if reasons else tie
        imported.leave_out(f"another scan of the same visit was preferred ({reason})", other.path.name)
    return [best, others[0]]


def as_cells(scans: Sequence[Candidate]) -> dict[str, Path]:
    return dict(zip(("t1", SPARE), (scan.path for scan in scans), strict=False))


def _drawbacks(candidate: Candidate) -> dict[str, bool]:
    """The worst first. Only a header shows some of them, and a DICOM folder is not looked into."""
    from alzray.mri.read import open_scan

    is_unreadable = is_narrow = is_thick = False
    if not candidate.path.is_dir():
        try:
            grid = open_scan(candidate.path, orientation="RAS").grid
        except BadFile:
            is_unreadable = True
        else:
            is_narrow = bool((grid.spacing_mm * grid.shape).min() < _LEAST_FIELD_MM)
            is_thick = bool(grid.spacing_mm.max() > _THICKEST_VOXEL_MM)
    named = {reason: bool(re.search(pattern, candidate.description.lower())) for reason, pattern in _DRAWBACKS.items()}
    return {"cannot be read": is_unreadable, "has a narrow field": is_narrow, "has thick slices": is_thick} | named
