"""ADNI: one row per scanned visit, with the diagnosis, scores and CSF nearest to the scan."""

from __future__ import annotations

import datetime
from pathlib import Path
from typing import Any

from alzray.importers import onset
from alzray.importers.adni_scans import AdniScan, scans_by_visit
from alzray.importers.adni_tables import AdniTables, read_adni_tables
from alzray.importers.choosing import SPARE
from alzray.importers.download import MMSE_LABEL, Imported, ImportOptions, nearest
from alzray.tables.dates import YEAR_DAYS

_WINDOW_DAYS = 90
_NOT_DEMENTED = ("CN", "MCI")

_Visit = tuple[str, int, list[AdniScan]]  # subject, day, and any scan with its spare


def import_adni(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported = Imported()
    tables = read_adni_tables(files, imported)
    scans = scans_by_visit(files, imported)
    window = _WINDOW_DAYS if options.window_days is None else options.window_days
    horizon = round(options.horizon_months * YEAR_DAYS / 12)
    for subject, day, own_scans in _visits(scans, tables, imported):
        imported.rows.append(_row(subject, day, own_scans, tables, window, horizon))
    named = [person["subject"] for person in tables.people.values() if "subject" in person]
    imported.leave_out_absent("person with no T1 scan" if scans else "person with no diagnosis", named)
    imported.note_matches(["diagnosis", "age", "elecsys_tau", "alzbio3_tau", "progression"])

    if any(tables.diagnoses.values()):
        label = "diagnosis"
        reason = f"no diagnosis within {window} days (the row stays, unlabelled)"
        for row in imported.rows:
            if not row["diagnosis"]:
                imported.leave_out(reason, f"{row['subject']} {row['date']}")
    else:
        label = "enrolment_group"
        imported.found.append(
            "No DXSUM or ADNIMERGE: the label is the group at enrolment, which later visits may have left"
        )
    classes = {"CN": ["CN", "SMC"], "MCI": ["MCI", "EMCI", "LMCI"], "AD": ["AD"]}
    imported.study = {
        "label": {"column": label, "classes": classes},
        "columns": ["age", "sex", "education", "apoe4"],
        "other_labels": [onset.LABEL, MMSE_LABEL],
    }
    return imported


def _visits(scans: list[list[AdniScan]], tables: AdniTables, imported: Imported) -> list[_Visit]:
    """The scanned visits or, if the download has only tables, the visits with a diagnosis."""
    visits: list[_Visit] = [(own[0].subject, own[0].day, own) for own in scans]
    scanned = {_rid(subject) for subject, _, _ in visits}
    for rid, person in sorted(tables.people.items()):
        if "subject" not in person and rid not in scanned:
            imported.leave_out("person with no PTID in any table", f"RID {rid}")
        elif not scans:
            visits += [(person["subject"], day, []) for day, _ in sorted(tables.diagnoses[rid])]
    return visits


def _rid(subject: str) -> int:
    return int(subject.rpartition("_")[2])


def _row(
    subject: str, day: int, scans: list[AdniScan], tables: AdniTables, window: int, horizon: int
) -> dict[str, Any]:
    rid = _rid(subject)
    scan = scans[0] if scans else None
    person = _person_at(rid, day, scan, tables)
    group = person.get("enrolment_group", "")
    history = tables.diagnoses[rid]
    diagnosed = nearest(history, day, window)
    diagnosis = diagnosed[1] if diagnosed else ""
    findings = [(when, state not in _NOT_DEMENTED) for when, state in history]
    row = {
        "subject": subject,
        "date": datetime.date.fromordinal(day).isoformat(),
        "site": subject[:3],
        "diagnosis": diagnosis,
        "stage": group.upper() if diagnosis == "MCI" and group.upper() in ("EMCI", "LMCI") else diagnosis,
        "progression": _progression(history, day, horizon, window) if diagnosis == "MCI" else "",
        **onset.time_to_dementia(findings, day, has_dementia_now=diagnosis not in ("", *_NOT_DEMENTED)),
        "enrolment_group": group,
        **{column: person.get(column) for column in ("age", "sex", "education", "apoe4")},
    }
    for records in tables.measures.values():
        measured = nearest(records[rid], day, window)
        if measured:
            row |= measured[1]
    if scan:
        row |= {"t1": scan.path, "image": scan.image, "description": scan.description}
    if len(scans) > 1:
        row[SPARE] = scans[1].path
    return row


def _person_at(rid: int, day: int, scan: AdniScan | None, tables: AdniTables) -> dict[str, Any]:
    """What is known of a person on `day`. The tables' values win over the image collection's."""
    from_collection = tables.images.get(scan.image, {}) if scan else {}
    from_tables = {column: value for column, value in tables.people.get(rid, {}).items() if value != ""}
    person = from_collection | from_tables
    if "baseline_age" in person:
        years_since_baseline = (day - person["baseline_day"]) / YEAR_DAYS
        person["age"] = round(person["baseline_age"] + years_since_baseline, 1)
    elif "birth_day" in person:
        person["age"] = round((day - person["birth_day"]) / YEAR_DAYS, 1)
    return person


def _progression(history: list[tuple[int, str]], day: int, horizon: int, window: int) -> str:
    """Whether MCI on `day` progressed to AD ("pMCI"), stayed stable ("sMCI"), or neither can be said ("").

    Every later diagnosis counts, scanned or not. A visit within `window` days of the horizon counts as on it.
    """
    if any(when <= day and state not in _NOT_DEMENTED for when, state in history):
        return ""
    later = sorted((when - day, state) for when, state in history if when > day)
    dementias = [state for days, state in later if days <= horizon + window and state not in _NOT_DEMENTED]
    if dementias:
        return "pMCI" if dementias[-1] == "AD" else ""
    is_stable = any(days >= horizon - window and state in _NOT_DEMENTED for days, state in later)
    return "sMCI" if is_stable else ""
