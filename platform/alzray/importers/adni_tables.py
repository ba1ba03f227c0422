"""ADNI's tables as dated records of each person. People are identified by their roster id (RID)."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from alzray.importers.download import Imported, cells, find_tables, is_filled, sex
from alzray.tables.dates import read_dates
from alzray.tables.table import Table

_STATES = {"1": "CN", "2": "MCI", "3": "AD", "cn": "CN", "nl": "CN", "mci": "MCI", "dementia": "AD", "ad": "AD"}
# DXCHANGE codes a change of diagnosis, such as 5 for MCI to AD. Only the state that it ends in matters here.
_CHANGES = {"1": "CN", "2": "MCI", "3": "AD", "4": "MCI", "5": "AD", "6": "AD", "7": "CN", "8": "MCI", "9": "CN"}
_CODINGS = {"DIAGNOSIS": _STATES, "DXCHANGE": _CHANGES, "DXCURREN": _STATES}  # DXSUM's columns, the preferred first
_KINDS = {
    "ADNIMERGE": ("RID", "PTID", "EXAMDATE", "DX", "AGE"),
    "image collection": ("Image Data ID", "Subject", "Group"),
    **{f"DXSUM ({coding})": ("RID", "EXAMDATE", coding) for coding in _CODINGS},
    "Elecsys CSF": ("RID", "EXAMDATE", "ABETA42", "TAU", "PTAU"),
    "AlzBio3 CSF": ("RID", "DRAWDTE", "BATCH", "ABETA", "TAU", "PTAU"),
}
_MISSING_CODES = (-1, -4, "-1", "-4")
_SCORES = {"mmse": "MMSE", "hippocampus_mm3": "Hippocampus", "icv_mm3": "ICV"}
_CENSORED = re.compile(r"(?<![a-z])(abeta42|ptau|tau)\s*[<>]\s*(\d+)")
_DAYS_BEFORE_1970 = 719_163

Dated = defaultdict[int, list[tuple[int, Any]]]  # by RID: day and value


@dataclass
class AdniTables:
    people: dict[int, dict[str, Any]] = field(default_factory=dict)
    images: dict[str, dict[str, Any]] = field(default_factory=dict)
    diagnoses: Dated = field(default_factory=lambda: defaultdict(list))
    # Scores and each CSF assay, under their own column names. The assays' scales differ, so they are never pooled.
    measures: dict[str, Dated] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))


def read_adni_tables(files: Iterable[Path], imported: Imported) -> AdniTables:
    found = find_tables(files, _KINDS, imported)
    tables = AdniTables()
    # A day keeps its first record, so ADNIMERGE is read after the tables that it was merged from.
    for coding in _CODINGS:
        for table in found[f"DXSUM ({coding})"]:
            _add_dxsum(table, tables)
    for table in found["Elecsys CSF"]:
        _add_elecsys(table, tables)
    for table in found["AlzBio3 CSF"]:
        _add_alzbio3(table, tables)
    for table in found["ADNIMERGE"]:
        _add_adnimerge(table, tables)
    for table in found["image collection"]:
        _add_image_collection(table, tables)
    return tables


def _add_dxsum(table: Table, tables: AdniTables) -> None:
    worded = {name: name for name in (*_CODINGS, "DXDDUE")}
    for rid, day, row in _dated_rows(table, "EXAMDATE", {}, worded):
        state = _dxsum_state(row)
        if state is None:
            continue
        cause = row.get("DXDDUE", "").lower()
        if state == "AD" and (cause.startswith("2") or "other" in cause):
            state = "other dementia"
        _add_record(tables.diagnoses[rid], day, state)


def _dxsum_state(row: Mapping[str, str]) -> str | None:
    for column, states in _CODINGS.items():
        code = row.get(column, "").lower().removesuffix(".0")
        if code in states:
            return states[code]
    return None


def _add_elecsys(table: Table, tables: AdniTables) -> None:
    markers = {"elecsys_abeta42": "ABETA42", "elecsys_tau": "TAU", "elecsys_ptau": "PTAU"}
    for rid, day, row in _dated_rows(table, "EXAMDATE", markers, {"comment": "COMMENT"}):
        # A value beyond the assay's range is given only in the comment, as in "Abeta42>1700".
        comment = row.pop("comment", "").lower()
        for marker, limit in _CENSORED.findall(comment):
            row[f"elecsys_{marker}"] = float(limit)
        _add_record(tables.measures["elecsys"][rid], day, row)


def _add_alzbio3(table: Table, tables: AdniTables) -> None:
    markers = {"alzbio3_abeta": "ABETA", "alzbio3_tau": "TAU", "alzbio3_ptau": "PTAU"}
    medians, single_runs = [], []
    for rid, day, row in _dated_rows(table, "DRAWDTE", markers, {"batch": "BATCH"}):
        batch = row.pop("batch", "")
        if batch.upper() == "MEDIAN":
            medians.append((rid, day, row))
        else:
            single_runs.append((rid, day, row))
    # A sample that was run in several batches has a MEDIAN row, which is preferred.
    for rid, day, row in medians + single_runs:
        _add_record(tables.measures["alzbio3"][rid], day, row)


def _add_adnimerge(table: Table, tables: AdniTables) -> None:
    markers = {"elecsys_abeta42": "ABETA", "elecsys_tau": "TAU", "elecsys_ptau": "PTAU"}
    traits = {"baseline_age": "AGE", "education": "PTEDUCAT", "apoe4": "APOE4"}
    worded = {
        "subject": "PTID",
        "sex": "PTGENDER",
        "state": "DX",
        "enrolment_group": "DX_bl" if table.has("DX_bl") else "DX.bl",
    }
    baseline_days = _baseline_days(table)
    in_dxsum = set(tables.diagnoses)  # DXSUM is the source of ADNIMERGE's DX, and it also gives a dementia's cause
    visits = _dated_rows(table, "EXAMDATE", markers | traits | _SCORES, worded)
    for rid, day, row in sorted(visits, key=lambda visit: visit[1]):
        if rid not in tables.people:
            person = _only(row, [*traits, "subject", "enrolment_group"])
            person["sex"] = sex(row.get("sex", ""))
            person["baseline_day"] = baseline_days.get(rid) or day
            tables.people[rid] = person
        if row.get("subject"):
            tables.people[rid].setdefault("subject", row["subject"])
        if rid not in in_dxsum:
            state = row.get("state", "").lower().rpartition(" to ")[2]  # as in "MCI to Dementia"
            _add_record(tables.diagnoses[rid], day, _STATES.get(state))
        _add_record(tables.measures["elecsys"][rid], day, _only(row, markers))
        _add_record(tables.measures["scores"][rid], day, _only(row, _SCORES))


def _baseline_days(adnimerge: Table) -> dict[int, int]:
    """The day of each person's baseline visit, by RID."""
    for column in ("EXAMDATE_bl", "EXAMDATE.bl"):
        if adnimerge.has(column):
            return dict(zip(adnimerge.numbers("RID"), _days(adnimerge, column), strict=True))
    return {}


def _add_image_collection(table: Table, tables: AdniTables) -> None:
    worded = {"image": "Image Data ID", "sex": "Sex", "enrolment_group": "Group"}
    for row in cells(table, {"age": "Age"}, worded):
        image = "I" + row.pop("image").lstrip("Ii")
        row["sex"] = sex(row.get("sex", ""))
        tables.images[image] = row


def _dated_rows(
    table: Table, date: str, numeric: Mapping[str, str], worded: Mapping[str, str]
) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The RID, day and filled cells of each row that has a RID and a date."""
    for rid, day, row in zip(table.numbers("RID"), _days(table, date), cells(table, numeric, worded), strict=True):
        if day and is_filled(rid):
            filled = {key: value for key, value in row.items() if is_filled(value) and value not in _MISSING_CODES}
            yield int(rid), day, filled


def _days(table: Table, column: str) -> list[int]:
    """Each date's ordinal, or 0 where the date is missing."""
    dates = read_dates(table, column).astype("datetime64[D]")
    ordinals = dates.astype(int) + _DAYS_BEFORE_1970
    return np.where(np.isnat(dates), 0, ordinals).tolist()


def _only(row: Mapping[str, Any], columns: Iterable[str]) -> dict[str, Any]:
    return {column: row[column] for column in columns if column in row}


def _add_record(records: list[tuple[int, Any]], day: int, value: Any) -> None:
    """Adds `value`, unless it is empty or that day already has a record."""
    if value and all(day != known_day for known_day, _ in records):
        records.append((day, value))
