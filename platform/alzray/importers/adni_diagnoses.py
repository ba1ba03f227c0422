"""Each person's diagnoses in ADNI: from DXSUM, and from ADNIMERGE for the visits that it lacks."""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Mapping, Sequence

from alzray.basics.errors import InputError
from alzray.importers.adni_rows import Dated, dated_rows, days_in
from alzray.importers.download import Imported, nearest
from alzray.tables.table import Table

_STATES = {"1": "CN", "2": "MCI", "3": "AD", "cn": "CN", "nl": "CN", "mci": "MCI", "dementia": "AD", "ad": "AD"}
# DXCHANGE codes a change of diagnosis, such as 5 for MCI to AD. Only the state that it ends in matters here.
_CHANGES = {"1": "CN", "2": "MCI", "3": "AD", "4": "MCI", "5": "AD", "6": "AD", "7": "CN", "8": "MCI", "9": "CN"}
CODINGS = {"DIAGNOSIS": _STATES, "DXCHANGE": _CHANGES, "DXCURREN": _STATES}  # DXSUM's columns, the preferred first
_SAME_VISIT_DAYS = 90  # a diagnosis can be dated weeks after its visit, and the next is six months on
_OTHER_DEMENTIA = "other dementia"

_Diagnosis = tuple[int, int, str]  # RID, day and state


def read_diagnoses(dxsums: Sequence[Table], adnimerges: Sequence[Table], imported: Imported) -> Dated:
    known: Dated = defaultdict(list)
    _add_diagnoses({table.name: _dxsum_diagnoses(table, imported) for table in dxsums}, known)
    _add_diagnoses({table.name: _beyond_dxsum(table, known, imported) for table in adnimerges}, known)
    return known


def _add_diagnoses(by_file: Mapping[str, list[_Diagnosis]], known: Dated) -> None:
    """ADNI corrects diagnoses between releases, and a file's name does not say which is the newer."""
    first_said: dict[tuple[int, int], tuple[str, str]] = {}
    for file, diagnoses in by_file.items():
        states = {(rid, day): state for rid, day, state in reversed(diagnoses)}  # a day keeps its first record
        for (rid, day), state in states.items():
            other_file, other_state = first_said.setdefault((rid, day), (file, state))
            if other_state != state:
                raise InputError(
                    f"RID {rid} has {other_state} on {datetime.date.fromordinal(day)} in {other_file}, and {state} in "
                    f"{file}. Move the older release out of the download."
                )
    for (rid, day), (_, state) in sorted(first_said.items()):
        known[rid].append((day, state))


def _beyond_dxsum(adnimerge: Table, known: Dated, imported: Imported) -> list[_Diagnosis]:
    """The diagnoses of the visits that DXSUM lacks. Only DXSUM gives a dementia's cause."""
    _note_undated(adnimerge, imported)
    diagnoses = []
    for rid, day, row in dated_rows(adnimerge, "EXAMDATE", {}, {"state": "DX"}):
        written = row.get("state", "")
        if written[:1].isdigit():  # R numbers them by the alphabet, so its 2 is dementia, and DXSUM's is MCI
            raise InputError(f"{adnimerge.name}: DX has the number {written}. Save it as CN, MCI and Dementia.")
        state = _STATES.get(written.lower().rpartition(" to ")[2])  # as in "MCI to Dementia"
        if written and state is None:
            imported.leave_out("DX that is none of CN, MCI and Dementia", f"RID {rid} {written}")
        if state is None or nearest(known[rid], day, _SAME_VISIT_DAYS):
            continue
        dementias = [other for _, other in known[rid] if other in ("AD", _OTHER_DEMENTIA)]
        diagnoses.append((rid, day, dementias[-1] if state == "AD" and dementias else state))
    return diagnoses


def _note_undated(table: Table, imported: Imported) -> None:
    for place, day in zip(table.places, days_in(table, "EXAMDATE"), strict=True):
        if not day:
            imported.leave_out("diagnosis without a date", place)


def _dxsum_diagnoses(table: Table, imported: Imported) -> list[_Diagnosis]:
    _note_undated(table, imported)
    worded = {name: name for name in (*CODINGS, "DXDDUE", "DXOTHDEM")}
    diagnoses = []
    for rid, day, row in dated_rows(table, "EXAMDATE", {}, worded):
        state = _dxsum_state(row)
        if state is None:
            continue
        cause = row.get("DXDDUE", "").lower()
        has_other_cause = (
            cause.startswith("2") or "other" in cause or row.get("DXOTHDEM", "").lower().startswith(("1", "yes"))
        )
        if state == "AD" and has_other_cause:
            state = _OTHER_DEMENTIA
        diagnoses.append((rid, day, state))
    return diagnoses


def _dxsum_state(row: Mapping[str, str]) -> str | None:
    for column, states in CODINGS.items():
        code = row.get(column, "").lower().removesuffix(".0")
        if code in states:
            return states[code]
    return None
