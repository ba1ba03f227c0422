"""ADNI's image tree, and the rule that picks one T1 scan per visit."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from alzray.basics.errors import InputError
from alzray.importers.choosing import Candidate, chosen_scans, is_without_agent
from alzray.importers.download import Imported, is_scan, scan_path

VISIT_SPAN_DAYS = 45  # scans this close are one visit; ADNI's visits are three months apart or more
_PLACE = re.compile(
    r"/(?P<subject>\d{3}_S_\d{4,5})/(?P<description>[^/]+)/(?P<date>\d{4}-\d\d-\d\d)[^/]*/(?P<image>[IS]\d+)/[^/]+$"
)
_T1 = re.compile(r"mp.?rage|^mpr|spgr|^mt1|(?<![a-z])t1", re.IGNORECASE)
_NOT_A_HEAD = re.compile(r"mask|locali[sz]er|calibration|scout|survey|phantom", re.IGNORECASE)
_CORRECTIONS = ("gradwarp", "b1_correction", "n3", "scaled")
_SECOND_BEST = re.compile(r"repeat|mpr-r|scaled_2|accel|grappa|sense", re.IGNORECASE)


@dataclass(frozen=True)
class AdniScan:
    subject: str
    day: int  # a date's ordinal
    description: str
    image: str
    path: Path

    def as_candidate(self) -> Candidate:
        """The most corrected scan ranks first.

        Ties go to one that is neither a repeat nor accelerated, then to the earliest, then to NIfTI over DICOM, then
        to the lowest image id.
        """
        corrections = sum(step in self.description.lower() for step in _CORRECTIONS)
        drawbacks = len(_SECOND_BEST.findall(self.description))
        rank = (-corrections, drawbacks, self.day, self.path.is_dir(), self.image.zfill(12))
        return Candidate(self.path, self.description, rank)


def scans_by_visit(files: Iterable[Path], imported: Imported) -> list[list[AdniScan]]:
    """For each visit, the scan to use and then any spare."""
    scans = sorted(_t1_scans(files, imported), key=lambda scan: (scan.subject, scan.day))
    _require_whole_series(scans)
    imported.found.append(f"{len(scans)} T1 scans")
    chosen = []
    for _, subject_scans in groupby(scans, key=lambda scan: scan.subject):
        for visit in _grouped_by_visit(subject_scans):
            by_candidate = {scan.as_candidate(): scan for scan in visit}
            best = chosen_scans(list(by_candidate), imported, tie="it is more corrected, not a repeat, or earlier")
            chosen.append([by_candidate[candidate] for candidate in best])
    return chosen


def _require_whole_series(scans: Iterable[AdniScan]) -> None:
    """Each archive is unpacked by itself, and a download in several may part the slices of one scan."""
    folder_of: dict[tuple[str, str], Path] = {}
    for scan in scans:
        if not scan.path.is_dir():
            continue
        other = folder_of.setdefault((scan.subject, scan.image), scan.path)
        if other != scan.path and set(os.listdir(other)) != set(os.listdir(scan.path)):
            raise InputError(
                f"the slices of {scan.image} lie in both {other} and {scan.path}. "
                "Unpack all archives into one folder, and import that."
            )


def _grouped_by_visit(scans: Iterable[AdniScan]) -> list[list[AdniScan]]:
    """`scans` must be one subject's, in order of date."""
    visits: list[list[AdniScan]] = []
    for scan in scans:
        if not visits or scan.day - visits[-1][0].day > VISIT_SPAN_DAYS:
            visits.append([])
        visits[-1].append(scan)
    return visits


def _t1_scans(files: Iterable[Path], imported: Imported) -> Iterator[AdniScan]:
    for file in files:
        if not is_scan(file):
            continue
        place = _PLACE.search(file.as_posix())
        if not place:
            imported.leave_out("scan not under <subject>/<description>/<date>/<image id>/", file.name)
            continue
        description = place["description"]
        if not _T1.search(description) or _NOT_A_HEAD.search(description):
            imported.leave_out("not a T1 head scan", description)
            continue
        if not is_without_agent(description, imported):
            continue
        id_in_name = re.search(r"_(I\d+)\.", file.name)
        image = id_in_name[1] if id_in_name else place["image"]
        try:
            day = datetime.date.fromisoformat(place["date"]).toordinal()
        except ValueError:
            imported.leave_out("scan in a folder whose date does not exist", place["date"])
            continue
        yield AdniScan(place["subject"], day, description, image, scan_path(file))
