"""OASIS-1, -2 and -3."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError
from alzray.importers import onset
from alzray.importers.choosing import Candidate, as_cells, chosen_scans, is_without_agent
from alzray.importers.download import (
    MMSE_LABEL,
    Imported,
    ImportOptions,
    cells,
    find_tables,
    is_filled,
    is_scan,
    nearest,
    sex,
)
from alzray.tables.dates import YEAR_DAYS
from alzray.tables.table import Table

_KINDS = {
    "OASIS-2": ("Subject ID", "MRI ID", "CDR"),
    "OASIS-1": ("ID", "M/F", "CDR"),
    "OASIS-3": ("OASISID", "days_to_visit", "CDRTOT"),
    "OASIS-3 demographics": ("OASISID", "GENDER"),
}
_NUMBERS = {
    "cdr": "CDR",
    "age": "Age",
    "ses": "SES",
    "mmse": "MMSE",
    "etiv": "eTIV",
    "nwbv": "nWBV",
}
# For each release, where its T1 scans are, the preferred place first. A pattern's groups find the session.
_SCANS = {
    "OASIS-1": (
        r"/(OAS1_\d+_MR\d+)/PROCESSED/MPRAGE/SUBJ_111/[^/]+\.hdr$",
        r"/(OAS1_\d+_MR\d+)/RAW/[^/]+mpr-\d+_anon\.hdr$",
    ),
    "OASIS-2": (r"/(OAS2_\d+_MR\d+)/RAW/mpr-\d+\.nifti\.hdr$",),
    "OASIS-3": (
        r"/(OAS3\d+)_MR_(d\d+)/.*_T1w\.nii(?:\.gz)?$",
        r"/sub-(OAS3\d+)[/_]sess?-(d\d+).*_T1w\.nii(?:\.gz)?$",  # as its own script lays it out as BIDS
    ),
}
_WINDOW_DAYS = 180
# As ADNI names them, for a study of both. A CDR of 0.5 may be early or late MCI, or mild dementia, so it has none.
_STAGES: dict[float | None, str] = {0: "CN", 1: "AD", 2: "AD", 3: "AD"}

_Scans = dict[str, dict[str, Path]]  # by session, its cells
_Ratings = dict[str, list[tuple[int, dict[str, Any]]]]  # by subject: the day of each CDR, and its row


def import_oasis(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported = Imported()
    tables = find_tables(files, _KINDS, imported)
    releases = [release for release in _SCANS if tables[release]]
    if not releases:
        raise InputError(f"{root} has no OASIS table with a CDR. Put the .xlsx or .csv from the OASIS site in it.")
    if len(releases) > 1:
        raise InputError(
            f"{root} mixes {' and '.join(releases)}, which share some people under different ids. "
            "Import one from a folder of its own."
        )
    release = releases[0]
    scans = _scans_by_session(files, _SCANS[release], imported)
    if release == "OASIS-3":
        window = _WINDOW_DAYS if options.window_days is None else options.window_days
        imported.rows = _oasis3_rows(tables, scans, window, imported)
        listed = [person.upper() for own in tables.values() for table in own for person in table.text("OASISID")]
        imported.leave_out_absent("person with no T1 scan" if scans else "person with no CDR", filter(None, listed))
    else:
        imported.rows = _oasis1_or_2_rows(tables[release], scans, imported)
    for row in imported.rows:
        row["stage"] = _STAGES.get(row.get("cdr"), "")
    imported.note_matches(["cdr", "t1"])
    imported.study = {
        "label": {"column": "cdr", "classes": {"CN": [0], "impaired": {"min": 0.5}}},
        "columns": ["age", "sex", "education", "education_level", "ses", "etiv", "nwbv"],
        "other_labels": [onset.LABEL, MMSE_LABEL],
    }
    if release == "OASIS-1":
        # Its Analyze headers state the wrong orientation. And no patient is under 60, so youth would give the
        # label away.
        imported.study |= {"filter": {"age": {"min": 60}}, "t1": {"orientation": "ASL"}}
    if release == "OASIS-2":  # its raw scans are laid out as OASIS-1's, whatever their NIfTI headers say
        imported.study["t1"] = {"orientation": "ASL", "overrule_header": True}
    return imported


def _scans_by_session(files: list[Path], patterns: tuple[str, ...], imported: Imported) -> _Scans:
    candidates = defaultdict(list)
    for file in filter(is_scan, files):
        matches = [re.search(pattern, file.as_posix()) for pattern in patterns]
        match = next(filter(None, matches), None)
        if match is None:
            imported.leave_out("not a raw or averaged T1 scan in this release's layout", file.name)
        elif is_without_agent(file.name, imported):
            candidates["_".join(match.groups())].append(Candidate(file, file.name, (matches.index(match),)))
    tie = "it is the average, or the first"
    return {session: as_cells(chosen_scans(own, imported, tie)) for session, own in candidates.items()}


def _oasis1_or_2_rows(tables: list[Table], scans: _Scans, imported: Imported) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for table in tables:
        is_oasis2 = table.has("MRI ID")
        # OASIS-2 has years of education, and OASIS-1 a level from 1 to 5 under the same name.
        education = "education" if is_oasis2 else "education_level"
        session_column = "MRI ID" if is_oasis2 else "ID"
        numeric = _NUMBERS | {education: "Educ", "day": "MR Delay"}
        for row in cells(table, numeric, {"session": session_column, "sex": "M/F", "group": "Group"}):
            session = row["session"].upper()
            match = re.fullmatch(r"(?P<subject>OAS\d_\d+)_MR(?P<visit>\d+)", session)
            if not match:
                imported.leave_out("row without a session id such as OAS1_0001_MR1", row["session"])
            elif session not in rows:
                rows[session] = {
                    "subject": match["subject"],
                    **row,
                    "session": session,
                    "visit": int(match["visit"]),
                    "sex": sex(row.get("sex", "")),
                    "t1": None,
                    **scans.get(session, {}),
                }
    for session in sorted(scans.keys() - rows.keys()):
        imported.leave_out("scan with no row in the table", session)
    visits_by_subject = defaultdict(list)
    for row in rows.values():
        if is_filled(row.get("day")):
            visits_by_subject[row["subject"]].append(row)
    for visits in visits_by_subject.values():
        history = _oasis2_history(sorted(visits, key=lambda visit: visit["day"]))
        for row in visits:
            row |= {"years": round(row["day"] / YEAR_DAYS, 3), **onset.time_to_dementia(history, row["day"])}
    return list(rows.values())


def _oasis2_history(visits: list[dict[str, Any]]) -> list[tuple[int, bool]]:
    """A CDR above 0 counts as dementia, unless the study's own verdict on the person, their Group, is against it."""
    history = []
    for position, visit in enumerate(visits):
        group = visit.get("group", "").lower()
        if group == "nondemented" or (group == "converted" and position == 0):
            has_dementia = False
        elif group == "demented" or (group == "converted" and position == len(visits) - 1):
            has_dementia = True
        else:
            has_dementia = visit["cdr"] > 0
        history.append((visit["day"], has_dementia))
    return history


def _oasis3_rows(
    tables: dict[str, list[Table]], scans: _Scans, window: int, imported: Imported
) -> list[dict[str, Any]]:
    ratings = _oasis3_ratings(tables["OASIS-3"])
    people = _oasis3_people(tables["OASIS-3 demographics"])
    rows = []
    for subject, day, scan in _oasis3_visits(scans, ratings):
        row: dict[str, Any] = {"subject": subject}
        own = ratings.get(subject, [])
        rated = nearest(own, day, window)
        if rated:
            row |= rated[1]
        else:
            imported.leave_out(f"no CDR within {window} days (the row stays, unlabelled)", f"{subject} day {day}")
        ages = [(when, rating["age"]) for when, rating in own if is_filled(rating.get("age"))]
        if ages:
            rating_day, age = min(ages, key=lambda dated: abs(dated[0] - day))
            row["age"] = round(age + (day - rating_day) / YEAR_DAYS, 1)
        row |= people.get(subject, {})
        history = _oasis3_findings(own)
        row |= onset.time_to_dementia(history, day, has_dementia_now=row.get("cdr", 0) > 0)
        row |= {"day": day, "years": round(day / YEAR_DAYS, 3), **scan}
        rows.append(row)
    return rows


def _oasis3_findings(ratings: list[tuple[int, dict[str, Any]]]) -> list[tuple[int, bool]]:
    """Whether each found dementia. A CDR of 0.5 did not if it later went back to 0."""
    last_unimpaired = max((when for when, rating in ratings if rating["cdr"] == 0), default=-math.inf)
    return [(when, rating["cdr"] >= 1 or when > last_unimpaired) for when, rating in ratings]


def _oasis3_ratings(tables: list[Table]) -> _Ratings:
    numeric = {"day": "days_to_visit", "cdr": "CDRTOT", "age": "age at visit", "mmse": "MMSE"}
    ratings = defaultdict(list)
    for table in tables:
        for row in cells(table, numeric, {"subject": "OASISID"}):
            subject = row.pop("subject").upper()
            if is_filled(row["day"]) and is_filled(row["cdr"]):
                ratings[subject].append((int(row["day"]), row))
    return ratings


def _oasis3_people(tables: list[Table]) -> dict[str, dict[str, Any]]:
    people = {}
    for table in tables:
        for row in cells(table, {"education": "EDUC"}, {"subject": "OASISID", "sex": "GENDER"}):
            subject = row.pop("subject").upper()
            row["sex"] = sex(row["sex"], is_coded=True)
            people[subject] = row
    return people


def _oasis3_visits(scans: _Scans, ratings: _Ratings) -> Iterator[tuple[str, int, dict[str, Path]]]:
    """The subject, day and scan of each scanned visit or, if the download has only tables, of each rated one."""
    if scans:
        for session, scan in scans.items():  # a session is named like OAS30001_d0129
            subject = session.partition("_")[0]
            day = int(session.rpartition("_d")[2])
            yield subject, day, scan
    else:
        for subject, history in ratings.items():
            for day, _ in history:
                yield subject, day, {}
