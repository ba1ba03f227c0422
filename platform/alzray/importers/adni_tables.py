"""ADNI's tables as dated records per person, who is known by roster id (RID)."""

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

_KINDS = {
    "ADNIMERGE": ("RID", "PTID", "EXAMDATE", "DX", "AGE"),
    "image collection": ("Image Data ID", "Subject", "Group"),
    **{f"DXSUM ({coding})": ("RID", "EXAMDATE", coding) for coding in ("DIAGNOSIS", "DXCHANGE", "DXCURREN")},
    "Elecsys CSF": ("RID", "EXAMDATE", "ABETA42", "TAU", "PTAU"),
    "AlzBio3 CSF": ("RID", "DRAWDTE", "BATCH", "ABETA", "TAU", "PTAU"),
}
_STATES = {"1": "CN", "2": "MCI", "3": "AD", "cn": "CN", "nl": "CN", "mci": "MCI", "dementia": "AD", "ad": "AD"}
_CHANGES = {code: state for state, codes in (("CN", "179"), ("MCI", "248"), ("AD", "356")) for code in codes}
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
    found, tables = find_tables(files, _KINDS, imported), AdniTables()
    for table in (table for kind in found if kind.startswith("DXSUM") for table in found[kind]):
        _add_dxsum(table, tables)
    for table in found["Elecsys CSF"]:
        markers = {"elecsys_abeta42": "ABETA42", "elecsys_tau": "TAU", "elecsys_ptau": "PTAU"}
        for rid, day, row in _dated(table, "EXAMDATE", markers, {"comment": "COMMENT"}):
            limits = {
                f"elecsys_{name}": float(limit) for name, limit in _CENSORED.findall(row.pop("comment", "").lower())
            }
            _add(tables.measures["elecsys"][rid], day, row | limits)
    for table in found["AlzBio3 CSF"]:
        markers = {"alzbio3_abeta": "ABETA", "alzbio3_tau": "TAU", "alzbio3_ptau": "PTAU"}
        # A sample that was run in several batches has a MEDIAN row, which goes first.
        for rid, day, row in sorted(
            _dated(table, "DRAWDTE", markers, {"batch": "BATCH"}),
            key=lambda r: r[2].pop("batch", "").upper() != "MEDIAN",
        ):
            _add(tables.measures["alzbio3"][rid], day, row)
    for table in found["ADNIMERGE"]:
        _add_adnimerge(table, tables)
    for table in found["image collection"]:
        for row in cells(table, {"age": "Age"}, {"image": "Image Data ID", "sex": "Sex", "enrolment_group": "Group"}):
            tables.images["I" + row.pop("image").lstrip("Ii")] = row | {"sex": sex(row.get("sex", ""))}
    return tables


def _add_dxsum(table: Table, tables: AdniTables) -> None:
    codings = {"DIAGNOSIS": _STATES, "DXCHANGE": _CHANGES, "DXCURREN": _STATES}
    for rid, day, row in _dated(table, "EXAMDATE", {}, {name: name for name in (*codings, "DXDDUE")}):
        states = (states.get(row.get(name, "").lower().removesuffix(".0")) for name, states in codings.items())
        if state := next(filter(None, states), None):
            other_cause = row.get("DXDDUE", "").lower().startswith("2") or "other" in row.get("DXDDUE", "").lower()
            _add(tables.diagnoses[rid], day, "other dementia" if state == "AD" and other_cause else state)


def _add_adnimerge(table: Table, tables: AdniTables) -> None:
    markers = {"elecsys_abeta42": "ABETA", "elecsys_tau": "TAU", "elecsys_ptau": "PTAU"}
    person = {"baseline_age": "AGE", "education": "PTEDUCAT", "apoe4": "APOE4"}
    worded = {
        "subject": "PTID",
        "sex": "PTGENDER",
        "state": "DX",
        "enrolment_group": "DX_bl" if table.has("DX_bl") else "DX.bl",
    }
    baselines = next(
        (
            dict(zip(table.numbers("RID"), _days(table, c), strict=True))
            for c in ("EXAMDATE_bl", "EXAMDATE.bl")
            if table.has(c)
        ),
        {},
    )
    in_dxsum = set(tables.diagnoses)  # the source of ADNIMERGE's DX, and it also gives a dementia's cause
    for rid, day, row in sorted(_dated(table, "EXAMDATE", markers | person | _SCORES, worded), key=lambda r: r[1]):
        known = {key: row[key] for key in (*person, "subject", "enrolment_group") if key in row}
        tables.people.setdefault(
            rid, known | {"sex": sex(row.get("sex", "")), "baseline_day": baselines.get(rid) or day}
        )
        if rid not in in_dxsum:
            _add(tables.diagnoses[rid], day, _STATES.get(row.get("state", "").lower().rpartition(" to ")[2]))
        _add(tables.measures["elecsys"][rid], day, {key: row[key] for key in markers if key in row})
        _add(tables.measures["scores"][rid], day, {key: row[key] for key in _SCORES if key in row})


def _dated(
    table: Table, date: str, numeric: Mapping[str, str], worded: Mapping[str, str]
) -> Iterator[tuple[int, int, dict[str, Any]]]:
    for rid, day, row in zip(table.numbers("RID"), _days(table, date), cells(table, numeric, worded), strict=True):
        if day and is_filled(rid):
            yield (
                int(rid),
                day,
                {key: value for key, value in row.items() if is_filled(value) and value not in _MISSING_CODES},
            )


def _days(table: Table, column: str) -> list[int]:
    """Ordinals; 0 where the date is missing."""
    dates = read_dates(table, column).astype("datetime64[D]")
    return list(np.where(np.isnat(dates), 0, dates.astype(int) + _DAYS_BEFORE_1970).tolist())


def _add(records: list[tuple[int, Any]], day: int, value: Any) -> None:
    if value and all(day != known for known, _ in records):
        records.append((day, value))
