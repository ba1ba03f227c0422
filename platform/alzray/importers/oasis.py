"""OASIS-1, -2 and -3."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError
from alzray.importers.download import Imported, ImportOptions, cells, find_tables, is_filled, nearest, sex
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
# For each release, where its T1 scans are, the preferred place first. The group is the session.
_SCANS = {
    "OASIS-1": (
        r"/(OAS1_\d+_MR\d+)/PROCESSED/MPRAGE/SUBJ_111/[^/]+\.hdr$",
        r"/(OAS1_\d+_MR\d+)/RAW/[^/]+mpr-\d+_anon\.hdr$",
    ),
    "OASIS-2": (r"/(OAS2_\d+_MR\d+)/RAW/mpr-\d+\.nifti\.hdr$",),
    "OASIS-3": (r"/(OAS3\d+_MR_d\d+)/.*_T1w\.nii(?:\.gz)?$",),
}
_WINDOW_DAYS = 180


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
    scans = _scans(files, _SCANS[release], imported)
    if release == "OASIS-3":
        imported.rows = _third(
            tables, scans, _WINDOW_DAYS if options.window_days is None else options.window_days, imported
        )
    else:
        imported.rows = _first_or_second(tables[release], scans, imported)
    imported.note_matches(["cdr", "t1"])
    imported.study = {
        "label": {"column": "cdr", "classes": {"CN": [0], "impaired": {"min": 0.5}}},
        "columns": ["age", "sex", "education", "education_level", "ses", "etiv", "nwbv"],
    }
    if release == "OASIS-1":
        # Its Analyze headers state the wrong orientation. And no patient is under 60, so youth would give the
        # label away.
        imported.study |= {"filter": {"age": {"min": 60}}, "t1": {"orientation": "ASL"}}
    return imported


def _scans(files: list[Path], patterns: tuple[str, ...], imported: Imported) -> dict[str, Path]:
    scans: dict[str, Path] = {}
    for pattern in patterns:
        for file in files:
            if (found := re.search(pattern, file.as_posix())) and scans.setdefault(found[1], file) != file:
                imported.leave_out("another scan of the same visit was preferred", file.name)
    return scans


def _first_or_second(tables: list[Table], scans: dict[str, Path], imported: Imported) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for table in tables:
        # OASIS-2 has years of education, and OASIS-1 a level from 1 to 5 under the same name.
        education, session_id = ("education", "MRI ID") if table.has("MRI ID") else ("education_level", "ID")
        for row in cells(table, _NUMBERS | {education: "Educ"}, {"session": session_id, "sex": "M/F"}):
            session = row["session"].upper()
            if not (named := re.fullmatch(r"(OAS\d_\d+)_MR(\d+)", session)):
                imported.leave_out("row without a session id such as OAS1_0001_MR1", row["session"])
            else:
                own = {
                    "session": session,
                    "visit": int(named[2]),
                    "sex": sex(row.get("sex", "")),
                    "t1": scans.get(session),
                }
                rows.setdefault(session, {"subject": named[1]} | row | own)
    for session in sorted(scans.keys() - rows.keys()):
        imported.leave_out("scan with no row in the table", session)
    return list(rows.values())


def _third(
    tables: dict[str, list[Table]], scans: dict[str, Path], window: int, imported: Imported
) -> list[dict[str, Any]]:
    history = defaultdict(list)
    for table in tables["OASIS-3"]:
        for row in cells(
            table,
            {"day": "days_to_visit", "cdr": "CDRTOT", "age": "age at visit", "mmse": "MMSE"},
            {"subject": "OASISID"},
        ):
            if is_filled(row["day"]) and is_filled(row["cdr"]):
                history[row["subject"].upper()].append((int(row["day"]), row))
    people = {
        row.pop("subject").upper(): row | {"sex": {"1": "M", "2": "F"}.get(row["sex"], sex(row["sex"]))}
        for table in tables["OASIS-3 demographics"]
        for row in cells(table, {"education": "EDUC"}, {"subject": "OASISID", "sex": "GENDER"})
    }
    visits: list[tuple[str, int, Path | None]] = [
        (session.partition("_")[0], int(session.rpartition("_d")[2]), scan) for session, scan in scans.items()
    ]
    rows = []
    for subject, day, scan in visits or [(subject, day, None) for subject, own in history.items() for day, _ in own]:
        rated, row = nearest(history[subject], day, window) or (day, {})
        if not row:
            imported.leave_out(f"no CDR within {window} days (the row stays, unlabelled)", f"{subject} day {day}")
        age = {"age": round(row["age"] + (day - rated) / 365.25, 1)} if "age" in row else {}
        rows.append(
            {"subject": subject} | row | people.get(subject, {}) | age | {"subject": subject, "day": day, "t1": scan}
        )
    return rows
