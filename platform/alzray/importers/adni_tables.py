"""ADNI's tables as dated records of each person. People are identified by their roster id (RID)."""

from __future__ import annotations

import datetime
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
    "PTDEMOG": ("RID", "PTGENDER", "PTEDUCAT"),
    "APOERES": ("RID", "GENOTYPE"),
    "APOERES (alleles)": ("RID", "APGEN1", "APGEN2"),
    "MMSE": ("RID", "MMSCORE"),
    "Elecsys CSF": ("RID", "EXAMDATE", "ABETA42", "TAU", "PTAU"),
    "AlzBio3 CSF": ("RID", "DRAWDTE", "BATCH", "ABETA", "TAU", "PTAU"),
}
_MISSING_CODES = (-1, -4, "-1", "-4")
_PTID = re.compile(r"\d{3}_S_\d{4,5}")
_VOLUMES = {"hippocampus_mm3": "Hippocampus", "icv_mm3": "ICV"}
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
    for table in (table for kind, own in found.items() if kind != "image collection" for table in own):
        _add_people(table, tables, imported)
    # A day or a trait keeps its first record, so ADNIMERGE is read after the tables that it was merged from.
    for table in found["PTDEMOG"]:
        _add_ptdemog(table, tables)
    for table in found["APOERES"] + found["APOERES (alleles)"]:
        _add_apoe(table, tables)
    for table in found["MMSE"]:
        _add_mmse(table, tables, imported)
    for coding in _CODINGS:
        for table in found[f"DXSUM ({coding})"]:
            _add_dxsum(table, tables, imported)
    for table in found["Elecsys CSF"]:
        _add_elecsys(table, tables)
    for table in found["AlzBio3 CSF"]:
        _add_alzbio3(table, tables)
    for table in found["ADNIMERGE"]:
        _add_adnimerge(table, tables)
    for table in found["image collection"]:
        _add_image_collection(table, tables)
    return tables


def _add_people(table: Table, tables: AdniTables, imported: Imported) -> None:
    """Whoever is in any table is known, so that nobody is passed over without a word."""
    for place, row in zip(table.places, cells(table, {"rid": "RID"}, {"subject": "PTID"}), strict=True):
        if not is_filled(row["rid"]):
            imported.leave_out("row without a RID", place)
            continue
        person = tables.people.setdefault(int(row["rid"]), {})
        subject = row.get("subject", "").upper()
        if _PTID.fullmatch(subject):
            person.setdefault("subject", subject)


def _add_ptdemog(table: Table, tables: AdniTables) -> None:
    worded = {"sex": "PTGENDER", "born": "PTDOB", "year": "PTDOBYY"}
    for rid, row in _rows(table, {"education": "PTEDUCAT"}, worded):
        birth_day = _birth_day(row.get("born", "")) or _birth_day(row.get("year", ""), is_year=True)
        _add_traits(
            tables.people[rid],
            _only(row, ["education"]) | {"sex": sex(row.get("sex", ""), is_coded=True), "birth_day": birth_day},
        )


def _birth_day(born: str, is_year: bool = False) -> int | None:
    """The middle of the month, or else of the year. ADNI gives no more, though a spreadsheet may add a first day."""
    year = re.search(r"(?<!\d)(?:18|19|20)\d\d(?!\d)", born)
    if not year:
        return None
    month = re.fullmatch(r"(\d\d?)/(?:0?1/)?\d{4}|\d{4}-(\d\d)(?:-\d\d)?", born)
    if is_year or not month or not 1 <= int(month[1] or month[2]) <= 12:
        return datetime.date(int(year[0]), 7, 1).toordinal()
    return datetime.date(int(year[0]), int(month[1] or month[2]), 15).toordinal()


def _add_apoe(table: Table, tables: AdniTables) -> None:
    for rid, row in _rows(table, {}, {"both": "GENOTYPE", "first": "APGEN1", "second": "APGEN2"}):
        genotype = row.get("both") or f"{row.get('first', '')[:1]}/{row.get('second', '')[:1]}"
        alleles = re.fullmatch(r"e?([234]) ?/? ?e?([234])", genotype.lower())
        if alleles:
            _add_traits(tables.people[rid], {"apoe4": alleles.groups().count("4")})


def _add_mmse(table: Table, tables: AdniTables, imported: Imported) -> None:
    date = next(filter(table.has, ("VISDATE", "EXAMDATE")), None)
    if date is None:
        imported.leave_out("table of the MMSE without VISDATE or EXAMDATE", table.name)
        return
    for rid, day, row in _dated_rows(table, date, {"mmse": "MMSCORE"}, {}):
        _add_record(tables.measures["mmse"][rid], day, row)


def _add_traits(person: dict[str, Any], traits: Mapping[str, Any]) -> None:
    for trait, value in traits.items():
        if is_filled(value):
            person.setdefault(trait, value)


def _add_dxsum(table: Table, tables: AdniTables, imported: Imported) -> None:
    for place, day in zip(table.places, _days(table, "EXAMDATE"), strict=True):
        if not day:
            imported.leave_out("diagnosis without a date", place)
    worded = {name: name for name in (*_CODINGS, "DXDDUE", "DXOTHDEM")}
    for rid, day, row in _dated_rows(table, "EXAMDATE", {}, worded):
        state = _dxsum_state(row)
        if state is None:
            continue
        cause = row.get("DXDDUE", "").lower()
        has_other_cause = (
            cause.startswith("2") or "other" in cause or row.get("DXOTHDEM", "").lower().startswith(("1", "yes"))
        )
        if state == "AD" and has_other_cause:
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
        "sex": "PTGENDER",
        "state": "DX",
        "enrolment_group": "DX_bl" if table.has("DX_bl") else "DX.bl",
    }
    baseline_days = _baseline_days(table)
    in_dxsum = set(tables.diagnoses)  # DXSUM is the source of ADNIMERGE's DX, and it also gives a dementia's cause
    visits = _dated_rows(table, "EXAMDATE", markers | traits | _VOLUMES | {"mmse": "MMSE"}, worded)
    for rid, day, row in sorted(visits, key=lambda visit: visit[1]):
        known = _only(row, [*traits, "enrolment_group"]) | {"sex": sex(row.get("sex", ""))}
        _add_traits(tables.people[rid], known | {"baseline_day": baseline_days.get(rid) or day})
        if rid not in in_dxsum:
            state = row.get("state", "").lower().rpartition(" to ")[2]  # as in "MCI to Dementia"
            _add_record(tables.diagnoses[rid], day, _STATES.get(state))
        _add_record(tables.measures["elecsys"][rid], day, _only(row, markers))
        _add_record(tables.measures["volumes"][rid], day, _only(row, _VOLUMES))
        _add_record(tables.measures["mmse"][rid], day, _only(row, ["mmse"]))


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
    days = np.array(_days(table, date), dtype=int)[np.isfinite(table.numbers("RID"))].tolist()
    for day, (rid, row) in zip(days, _rows(table, numeric, worded), strict=True):
        if day:
            yield rid, day, row


def _rows(table: Table, numeric: Mapping[str, str], worded: Mapping[str, str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The RID and the filled cells of each row that has a RID."""
    for rid, row in zip(table.numbers("RID"), cells(table, numeric, worded), strict=True):
        if is_filled(rid):
            yield (
                int(rid),
                {key: value for key, value in row.items() if is_filled(value) and value not in _MISSING_CODES},
            )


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
