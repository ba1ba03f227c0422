"""ADNI's image tree, and the rule that picks one T1 scan per visit."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from alzray.importers.download import Imported

VISIT_SPAN_DAYS = 45  # scans this close are one visit; ADNI's visits are three months apart or more
_PLACE = re.compile(r"/(\d{3}_S_\d{4,5})/([^/]+)/(\d{4}-\d\d-\d\d)[^/]*/([IS]\d+)/[^/]+$")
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

    @property
    def rank(self) -> tuple[int, int, int, bool, str]:
        """Most corrected, then not a repeat or accelerated, then earliest, then NIfTI before DICOM, then lowest id."""
        corrections = sum(step in self.description.lower() for step in _CORRECTIONS)
        return (
            -corrections,
            len(_SECOND_BEST.findall(self.description)),
            self.day,
            self.path.is_dir(),
            self.image.zfill(12),
        )


def one_scan_per_visit(files: Iterable[Path], imported: Imported) -> list[AdniScan]:
    scans = sorted(_t1_scans(files, imported), key=lambda scan: (scan.subject, scan.day))
    imported.found.append(f"{len(scans)} T1 scans")
    chosen = []
    for _, own in groupby(scans, key=lambda scan: scan.subject):
        visits: list[list[AdniScan]] = []
        for scan in own:
            if not visits or scan.day - visits[-1][0].day > VISIT_SPAN_DAYS:
                visits.append([])
            visits[-1].append(scan)
        for first, *others in (sorted(visit, key=lambda scan: scan.rank) for visit in visits):
            chosen.append(first)
            for other in others:
                imported.leave_out("another scan of the same visit was preferred", other.path.name)
    return chosen


def _t1_scans(files: Iterable[Path], imported: Imported) -> Iterator[AdniScan]:
    for file in (file for file in files if file.name.lower().endswith((".nii", ".nii.gz", ".dcm"))):
        if not (place := _PLACE.search(file.as_posix())):
            imported.leave_out("scan not under <subject>/<description>/<date>/<image id>/", file.name)
        elif not _T1.search(place[2]) or _NOT_A_HEAD.search(place[2]):
            imported.leave_out("not a T1 head scan", place[2])
        else:
            image = named[1] if (named := re.search(r"_(I\d+)\.", file.name)) else place[4]
            day = datetime.date.fromisoformat(place[3]).toordinal()
            yield AdniScan(place[1], day, place[2], image, file.parent if file.suffix.lower() == ".dcm" else file)
