"""ADNI's tables as dated records of each person. People are identified by their roster id (RID)."""

from __future__ import annotations

import datetime
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from alzray.importers.adni_diagnoses import CODINGS, read_diagnoses
from alzray.importers.adni_rows import Dated, dated_rows, days_in, filled_rows
from alzray.importers.download import Imported, cells, find_tables, is_filled, sex
from alzray.tables.dates import YEAR_DAYS
from alzray.tables.table import Table

_KINDS = {
    "ADNIMERGE": ("RID", "PTID", "EXAMDATE", "DX", "AGE"),
    "image collection": ("Image Data ID", "Subject", "Group"),
    **{f"DXSUM ({coding})": ("RID", "EXAMDATE", coding) for coding in CODINGS},
    "PTDEMOG": ("RID", "PTGENDER", "PTEDUCAT"),
    "APOERES": ("RID", "GENOTYPE"),
    "APOERES (alleles)": ("RID", "APGEN1", "APGEN2"),
    "MMSE": ("RID", "MMSCORE"),
    "Elecsys CSF": ("RID", "EXAMDATE", "ABETA42", "TAU", "PTAU"),
    "AlzBio3 CSF": ("RID", "DRAWDTE", "BATCH", "ABETA", "TAU", "PTAU"),
}
_PTID = re.compile(r"\d{3}_S_\d{4,5}")
_VOLUMES = {"hippocampus_mm3": "Hippocampus", "icv_mm3": "ICV"}
_CENSORED = re.compile(r"(?<![a-z])(abeta42|ptau|tau)\s*[<>]\s*(\d+)")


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
    clinical = [table for kind, own in found.items() if kind not in ("ADNIMERGE", "image collection") for table in own]

    def holding(*kinds: str) -> list[Table]:
        """A table that the user has joined from several is each of them."""
        return [table for table in clinical if any(not table.lacking(_KINDS[kind]) for kind in kinds)]

    for table in holding("PTDEMOG"):
        _add_ptdemog(table, tables)
    for table in holding("APOERES", "APOERES (alleles)"):
        _add_apoe(table, tables, imported)
    for table in holding("MMSE"):
        _add_mmse(table, tables, imported)
    dxsums = [table for coding in CODINGS for table in found[f"DXSUM ({coding})"]]
    tables.diagnoses = read_diagnoses(dxsums, found["ADNIMERGE"], imported)
    for table in holding("Elecsys CSF"):
        _add_elecsys(table, tables)
    for table in holding("AlzBio3 CSF"):
        _add_alzbio3(table, tables)
    for table in found["ADNIMERGE"]:
        _add_adnimerge(table, tables, imported)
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
    for rid, row in filled_rows(table, {"education": "PTEDUCAT"}, worded):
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


def _add_apoe(table: Table, tables: AdniTables, imported: Imported) -> None:
    for rid, row in filled_rows(table, {}, {"both": "GENOTYPE", "first": "APGEN1", "second": "APGEN2"}):
        genotype = row.get("both") or "/".join(row.get(key, "").removesuffix(".0") for key in ("first", "second"))
        alleles = re.fullmatch(r"e?([234]) ?/? ?e?([234])", genotype.lower())
        if alleles:
            _add_traits(tables.people[rid], {"apoe4": alleles.groups().count("4")})
        elif "both" in row:
            imported.leave_out("genotype that is not like 3/4, as when a spreadsheet has made a date of it", genotype)


def _add_mmse(table: Table, tables: AdniTables, imported: Imported) -> None:
    date = next(filter(table.has, ("VISDATE", "EXAMDATE")), None)
    if date is None:
        imported.leave_out("table of the MMSE without VISDATE or EXAMDATE", table.name)
        return
    for rid, day, row in dated_rows(table, date, {"mmse": "MMSCORE"}, {}):
        _add_record(tables.measures["mmse"][rid], day, row)


def _add_traits(person: dict[str, Any], traits: Mapping[str, Any]) -> None:
    for trait, value in traits.items():
        if is_filled(value):
            person.setdefault(trait, value)


def _add_elecsys(table: Table, tables: AdniTables) -> None:
    markers = {"elecsys_abeta42": "ABETA42", "elecsys_tau": "TAU", "elecsys_ptau": "PTAU"}
    for rid, day, row in dated_rows(table, "EXAMDATE", markers, {"comment": "COMMENT"}):
        # A value beyond the assay's range is given only in the comment, as in "Abeta42>1700".
        comment = row.pop("comment", "").lower()
        for marker, limit in _CENSORED.findall(comment):
            row[f"elecsys_{marker}"] = float(limit)
        _add_record(tables.measures["elecsys"][rid], day, row)


def _add_alzbio3(table: Table, tables: AdniTables) -> None:
    markers = {"alzbio3_abeta": "ABETA", "alzbio3_tau": "TAU", "alzbio3_ptau": "PTAU"}
    medians, single_runs = [], []
    for rid, day, row in dated_rows(table, "DRAWDTE", markers, {"batch": "BATCH"}):
        batch = row.pop("batch", "")
        if batch.upper() == "MEDIAN":
            medians.append((rid, day, row))
        else:
            single_runs.append((rid, day, row))
    # A sample that was run in several batches has a MEDIAN row, which is preferred.
    for rid, day, row in medians + single_runs:
        _add_record(tables.measures["alzbio3"][rid], day, row)


def _add_adnimerge(table: Table, tables: AdniTables, imported: Imported) -> None:
    markers = {"elecsys_abeta42": "ABETA", "elecsys_tau": "TAU", "elecsys_ptau": "PTAU"}
    traits = {"baseline_age": "AGE", "education": "PTEDUCAT", "apoe4": "APOE4"}
    worded = {"sex": "PTGENDER", "enrolment_group": "DX_bl" if table.has("DX_bl") else "DX.bl", "visit": "VISCODE"}
    if table.has("PTGENDER") and any(cell in ("0", "1", "2") for cell in table.text("PTGENDER")):
        imported.leave_out("PTGENDER as numbers, which programs code in both ways; save it as words", table.name)
    baseline_days = _baseline_days(table)
    visits = dated_rows(table, "EXAMDATE", markers | traits | _VOLUMES | {"mmse": "MMSE"}, worded)
    for rid, day, row in sorted(visits, key=lambda visit: visit[1]):
        known = _only(row, [*traits, "enrolment_group"]) | {"sex": sex(row.get("sex", ""))}
        _add_traits(tables.people[rid], known | {"baseline_day": baseline_days.get(rid) or day - _days_in_study(row)})
        _add_record(tables.measures["elecsys"][rid], day, _only(row, markers))
        _add_record(tables.measures["volumes"][rid], day, _only(row, _VOLUMES))
        _add_record(tables.measures["mmse"][rid], day, _only(row, ["mmse"]))


def _days_in_study(row: Mapping[str, Any]) -> int:
    """By a visit's code, such as m12. An extract may lack the baseline visit, at which AGE was taken."""
    months = re.fullmatch(r"m(\d{1,3})", row.get("visit", "").lower())
    return round(int(months[1]) * YEAR_DAYS / 12) if months else 0


def _baseline_days(adnimerge: Table) -> dict[int, int]:
    """The day of each person's baseline visit, by RID."""
    for column in ("EXAMDATE_bl", "EXAMDATE.bl"):
        if adnimerge.has(column):
            return dict(zip(adnimerge.numbers("RID"), days_in(adnimerge, column), strict=True))
    return {}


def _add_image_collection(table: Table, tables: AdniTables) -> None:
    worded = {"image": "Image Data ID", "sex": "Sex", "enrolment_group": "Group"}
    for row in cells(table, {"age": "Age"}, worded):
        image = "I" + row.pop("image").lstrip("Ii")
        row["sex"] = sex(row.get("sex", ""))
        tables.images[image] = row


def _only(row: Mapping[str, Any], columns: Iterable[str]) -> dict[str, Any]:
    return {column: row[column] for column in columns if column in row}


def _add_record(records: list[tuple[int, Any]], day: int, value: Any) -> None:
    """Adds `value`, unless it is empty or that day already has a record."""
    if value and all(day != known_day for known_day, _ in records):
        records.append((day, value))
