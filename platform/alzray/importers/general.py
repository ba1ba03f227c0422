"""Layouts that belong to no one data set: BIDS, and a folder per class."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from alzray.audio import RECORDING_SUFFIXES
from alzray.basics.errors import InputError, did_you_mean
from alzray.importers.choosing import Candidate, as_cells, chosen_scans, is_without_agent
from alzray.importers.download import SCAN_SUFFIXES, Imported, ImportOptions, cells, is_scan, scan_path
from alzray.importers.talkbank import has_time_marks
from alzray.mri.pictures import SUFFIXES as PICTURE_SUFFIXES
from alzray.tables.reading import read_table
from alzray.tables.table import normal_name

_FILE_COLUMNS = {
    "t1": SCAN_SUFFIXES,
    "image": PICTURE_SUFFIXES,
    "recording": RECORDING_SUFFIXES,
    "text": (".cha", ".txt"),
}
_LABEL_COLUMNS = ("diagnosis", "dx", "group", "cdr")
_SPLIT_FOLDERS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_BIDS_T1 = re.compile(r"_T1w\.nii(\.gz)?$")
_BIDS_PLACE = re.compile(r"(?P<subject>sub-[^/]+)/(?:(?P<session>ses-[^/]+)/)?anat/[^/]+")
# Patterns of class names, from the mildest class to the most severe.
_BY_SEVERITY = (
    r"\b(cn|nc|hc|cu|nl)\b|control|(?<!ab)normal|(?<!un)healthy|^no",
    "smc|scd",
    "emci|very",
    "^s?mci",
    "[lp]mci|mild",
    "moderate",
)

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
    classes = _mildest_first(row.get(label, "") for row in imported.rows)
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


def import_folders(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    pattern = _subject_pattern(options.subject_pattern)
    imported = Imported()
    has_images = any(_file_column(file) in ("t1", "image") for file in files)
    rows: dict[tuple[str, ...], dict[str, Any]] = {}
    for file in files:
        column = _file_column(file)
        if column is None or (has_images and file.suffix.lower() == ".txt"):  # beside a scan, it is a note
            if not file.name.lower().endswith((".img", ".img.gz")):  # an Analyze scan is listed by its .hdr
                imported.leave_out("not a scan, picture, recording or transcript", file.name)
            continue
        parts = [part for part in file.relative_to(root).parts if part.lower() not in _SPLIT_FOLDERS]
        if len(parts) < 2:
            imported.leave_out("not in a class's folder", file.name)
            continue
        class_name, *below_class = parts
        subject = _find_subject(pattern, "/".join(below_class))
        if not subject:
            imported.leave_out("--subject-pattern does not match", file.name)
            continue
        visit: tuple[str, ...] = (class_name, subject, file.stem)  # a recording and its transcript have one name
        if column not in ("recording", "text") or column in rows.get(visit, {}):
            visit = (str(file),)
        rows.setdefault(visit, {"subject": subject, "class": class_name})[column] = scan_path(file)
    imported.rows = list(rows.values())
    for row in imported.rows:
        if "recording" in row and "text" in row and has_time_marks(row["text"]):
            row["transcript"] = row["text"]
    classes = _mildest_first(row["class"] for row in imported.rows)
    imported.study = {"label": {"column": "class", "classes": classes}}
    return imported


def _file_column(file: Path) -> str | None:
    for column, suffixes in _FILE_COLUMNS.items():
        if file.name.lower().endswith(suffixes):
            return column
    return None


def _find_subject(pattern: re.Pattern[str], path: str) -> str | None:
    """What the pattern's first group matches or, if it has no group, the whole match."""
    match = pattern.search(path)
    if not match:
        return None
    return match[1] if pattern.groups else match[0]


def _rows_by_id(file: Path, id_column: str, prefix: str) -> _RowsById:
    """A BIDS table's rows. Every id gets `prefix`, whether or not the table spells it out."""
    table = read_table(file, [id_column])
    columns = {normal_name(name): name for name in table.header if name and normal_name(name) != id_column}
    rows = cells(table, {}, columns)
    ids = [prefix + id_.removeprefix(prefix) for id_ in table.text(id_column)]
    return dict(zip(ids, rows, strict=True))


def _subject_pattern(given: str | None) -> re.Pattern[str]:
    if not given:
        raise InputError(
            "--subject-pattern is required: a regular expression whose group finds the person's id in a file's path "
            "below its class folder, such as '(OAS1_\\d+)'. Without it, "
            "one person's files would be split between folds."
        )
    try:
        return re.compile(given)
    except re.error as error:
        raise InputError(f"--subject-pattern {given}: not a regular expression ({error}).") from None


def _mildest_first(names: Iterable[str]) -> dict[str, list[str]]:
    """A study's `classes`: one for each distinct name, in order of severity."""
    spellings = {normal_name(name): name for name in sorted(set(names) - {""})}
    return {name: [name] for name in sorted(spellings.values(), key=_severity)}


def _severity(name: str) -> int:
    """A name that fits no pattern counts as the most severe."""
    for rank, pattern in enumerate(_BY_SEVERITY):
        if re.search(pattern, name.lower()):
            return rank
    return len(_BY_SEVERITY)
