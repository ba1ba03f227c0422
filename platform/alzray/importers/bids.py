"""Data sets that are laid out as BIDS."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError, did_you_mean
from alzray.importers.choosing import Candidate, as_cells, chosen_scans, is_without_agent
from alzray.importers.download import Imported, ImportOptions, cells, is_scan
from alzray.importers.severity import mildest_first
from alzray.tables.reading import read_table
from alzray.tables.table import normal_name

_LABEL_COLUMNS = ("diagnosis", "dx", "group", "cdr")
_BIDS_T1 = re.compile(r"_T1w\.nii(\.gz)?$")
_BIDS_PLACE = re.compile(r"(?P<subject>sub-[^/]+)/(?:(?P<session>ses-[^/]+)/)?anat/[^/]+")

_RowsById = dict[str, dict[str, Any]]


def import_bids(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported = Imported()
    if not (root / "participants.tsv").is_file():
        raise InputError(f"{root} has no participants.tsv. Name the top folder of the BIDS data set.")
    imported.rows = _bids_rows(files, root, imported)
    columns = {column for row in imported.rows for column in row}
    if options.label:
        label = normal_name(options.label)
    else:
        label = next((column for column in _LABEL_COLUMNS if column in columns), "")
    if imported.rows and label not in columns:
        raise InputError(f"--label: name the column that holds the diagnosis. {did_you_mean(label, sorted(columns))}")
    imported.note_matches([label])
    classes = mildest_first((row.get(label, "") for row in imported.rows), imported)
    imported.study = {"label": {"column": label, "classes": classes}}
    return imported


def _bids_rows(files: list[Path], root: Path, imported: Imported) -> list[dict[str, Any]]:
    people = _rows_by_id(root / "participants.tsv", "participant_id", "sub-")
    sessions_of = {}
    for file in files:
        if file.name.endswith("_sessions.tsv") and file.parent.parent == root:
            sessions_of[file.parent.name] = _rows_by_id(file, "session_id", "ses-")

    candidates = defaultdict(list)
    for file in filter(is_scan, files):
        place = _BIDS_PLACE.fullmatch(file.relative_to(root).as_posix())
        if not _BIDS_T1.search(file.name):
            imported.leave_out("not a T1w scan", file.name)
        elif not place:
            imported.leave_out("not under sub-*/anat, as in derivatives", file.name)
        elif place["subject"] not in people:
            imported.leave_out("not in participants.tsv", place["subject"])
        else:
            entities = file.name.removeprefix(place["subject"])  # an id says nothing of the scan
            if is_without_agent(entities, imported):
                candidates[place["subject"], place["session"] or ""].append(Candidate(file, entities))
    rows = []
    for (subject, session), own in candidates.items():
        row = _bids_row(subject, session, people[subject], sessions_of.get(subject, {}))
        rows.append(row | as_cells(chosen_scans(own, imported, tie="it comes first by name")))
    for person in sorted(people.keys() - {subject for subject, _ in candidates}):
        imported.leave_out("person with no T1w scan", person)
    return rows


def _bids_row(subject: str, session: str, person: dict[str, Any], sessions: _RowsById) -> dict[str, Any]:
    ids = {"subject": subject, "session": session}
    row = ids | person
    # A column of the sessions table is about one visit, so the person's value never fills a gap in it.
    for any_session in sessions.values():
        row |= dict.fromkeys(any_session, "")
    row |= sessions.get(session, {})
    return row | ids  # again, since the tables may have columns of these names


def _rows_by_id(file: Path, id_column: str, prefix: str) -> _RowsById:
    """A BIDS table's rows. Every id gets `prefix`, whether or not the table spells it out."""
    table = read_table(file, [id_column])
    columns = {normal_name(name): name for name in table.header if name and normal_name(name) != id_column}
    rows = cells(table, {}, columns)
    ids = [prefix + id_.removeprefix(prefix) for id_ in table.text(id_column)]
    by_id: _RowsById = {}
    for id_, row, place in zip(ids, rows, table.places, strict=True):
        if by_id.setdefault(id_, row) != row and id_ != prefix:
            raise InputError(
                f"{place}: {id_} has an earlier row with other values. "
                "Keep one, and put what changes between visits into sub-<id>/sub-<id>_sessions.tsv."
            )
    return by_id
