"""ADNI: one row per scanned visit, with the diagnosis, scores and CSF nearest to the scan."""

from __future__ import annotations

import datetime
from pathlib import Path
from typing import Any

from alzray.importers.adni_scans import AdniScan, one_scan_per_visit
from alzray.importers.adni_tables import AdniTables, read_adni_tables
from alzray.importers.download import Imported, ImportOptions, nearest

_WINDOW_DAYS = 90
_YEAR_DAYS = 365.25


def import_adni(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported = Imported()
    tables, scans = read_adni_tables(files, imported), one_scan_per_visit(files, imported)
    window = _WINDOW_DAYS if options.window_days is None else options.window_days
    visits: list[tuple[str, int, AdniScan | None]] = [(scan.subject, scan.day, scan) for scan in scans]
    if not scans:  # tables alone make a cohort of clinical visits
        visits = [
            (p["subject"], day, None)
            for rid, p in sorted(tables.people.items())
            for day, _ in sorted(tables.diagnoses[rid])
        ]
    imported.rows = [_row(*visit, tables, window, round(options.horizon_months * _YEAR_DAYS / 12)) for visit in visits]
    imported.note_matches(["diagnosis", "age", "elecsys_tau", "alzbio3_tau", "progression"])
    has_history = any(tables.diagnoses.values())
    for row in imported.rows if has_history else ():
        if not row["diagnosis"]:
            imported.leave_out(
                f"no diagnosis within {window} days (the row stays, unlabelled)", f"{row['subject']} {row['date']}"
            )
    if not has_history:
        imported.found.append(
            "No DXSUM or ADNIMERGE: the label is the group at enrolment, which later visits may have left"
        )
    classes = {"CN": ["CN", "SMC"], "MCI": ["MCI", "EMCI", "LMCI"], "AD": ["AD"]}
    imported.study = {
        "label": {"column": "diagnosis" if has_history else "enrolment_group", "classes": classes},
        "columns": ["age", "sex", "education", "apoe4"],
    }
    return imported


def _row(
    subject: str, day: int, scan: AdniScan | None, tables: AdniTables, window: int, horizon: int
) -> dict[str, Any]:
    rid = int(subject.rpartition("_")[2])
    known = (tables.images.get(scan.image, {}) if scan else {}) | {
        k: v for k, v in tables.people.get(rid, {}).items() if v != ""
    }
    if "baseline_age" in known:
        known["age"] = round(known["baseline_age"] + (day - known["baseline_day"]) / _YEAR_DAYS, 1)
    _, diagnosis = nearest(tables.diagnoses[rid], day, window) or (0, "")
    group = known.get("enrolment_group", "")
    row = {
        "subject": subject,
        "date": datetime.date.fromordinal(day).isoformat(),
        "site": subject[:3],
        "diagnosis": diagnosis,
        "stage": group if diagnosis == "MCI" and group in ("EMCI", "LMCI") else diagnosis,
        "progression": _progression(tables.diagnoses[rid], day, horizon, window) if diagnosis == "MCI" else "",
        "enrolment_group": group,
        **{column: known.get(column) for column in ("age", "sex", "education", "apoe4")},
    }
    for records in tables.measures.values():
        row |= (nearest(records[rid], day, window) or (0, {}))[1]
    return row | ({"t1": scan.path, "image": scan.image, "description": scan.description} if scan else {})


def _progression(history: list[tuple[int, str]], day: int, horizon: int, window: int) -> str:
    """From the whole history, scanned or not. A visit may fall a window's length either side of the horizon."""
    later = sorted((when - day, state) for when, state in history if when > day)
    if demented := [state for after, state in later if after <= horizon + window and state not in ("CN", "MCI")]:
        return "pMCI" if demented[-1] == "AD" else ""
    return "sMCI" if any(after >= horizon - window and state in ("CN", "MCI") for after, state in later) else ""
