"""A folder per class of scans, pictures, recordings or transcripts."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from alzray.audio import RECORDING_SUFFIXES
from alzray.basics.errors import InputError, some
from alzray.importers.download import Imported, ImportOptions, dicom_slices, is_scan, scan_path
from alzray.importers.severity import mildest_first
from alzray.importers.talkbank import has_time_marks
from alzray.mri.pictures import SUFFIXES as PICTURE_SUFFIXES

_FILE_COLUMNS = {
    "image": PICTURE_SUFFIXES,
    "recording": RECORDING_SUFFIXES,
    "text": (".cha", ".txt"),
}
_SPLIT_FOLDERS = {"train", "training", "test", "testing", "val", "valid", "validation"}


class _File(NamedTuple):
    class_name: str
    subject: str
    column: str
    path: Path


def import_folders(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    pattern = _subject_pattern(options.subject_pattern)
    imported = Imported()
    columns = {file: _file_column(file) for file in files}
    has_images = any(column in ("t1", "image") for column in columns.values())
    recorded = {file.stem for file, column in columns.items() if column == "recording"}
    found = []
    for file, column in columns.items():
        if has_images and file.suffix.lower() == ".txt" and file.stem not in recorded:
            imported.leave_out("taken for a note on a scan or picture, since no recording has its name", file.name)
            continue
        if column is None:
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
        if scan_path(file) != file:
            _require_one_person(file.parent, below_class[:-1], pattern)
        found.append(_File(class_name, subject, column, file))
    imported.rows = [_row(visit) for visit in _visits(found)]
    _note_shared_ids(found, imported)
    for row in imported.rows:
        if "recording" in row and "text" in row and has_time_marks(row["text"]):
            row["transcript"] = row["text"]
    classes = mildest_first((row["class"] for row in imported.rows), imported)
    imported.study = {"label": {"column": "class", "classes": classes}}
    return imported


def _visits(files: list[_File]) -> list[list[_File]]:
    """A recording and its transcript have one name. Where a person has several of that name, they share a folder."""
    by_name = defaultdict(list)
    for file in files:
        may_pair = file.column in ("recording", "text")
        by_name[file.class_name, file.subject, file.path.stem if may_pair else str(file.path)].append(file)
    visits = []
    for alike in by_name.values():
        by_folder = defaultdict(list)
        for file in alike:
            by_folder[file.path.parent].append(file)
        has_namesakes = len({(file.column, file.path.parent) for file in alike}) > len({file.column for file in alike})
        groups = list(by_folder.values()) if has_namesakes else [alike]
        for group in groups:
            visits += _first_of_each_kind(group)
    return visits


def _first_of_each_kind(files: list[_File]) -> list[list[_File]]:
    """Those form one visit, and any other file is a visit by itself."""
    first = {file.column: file for file in reversed(files)}
    return [list(first.values()), *([file] for file in files if file not in first.values())]


def _row(visit: list[_File]) -> dict[str, Any]:
    paths = {file.column: scan_path(file.path) for file in visit}
    return {"subject": visit[0].subject, "class": visit[0].class_name} | paths


def _require_one_person(folder: Path, below_class: list[str], pattern: re.Pattern[str]) -> None:
    """A folder of DICOM slices is read as one scan."""
    slices = dicom_slices(folder, sorted(os.listdir(folder)))
    people = {_find_subject(pattern, "/".join([*below_class, name])) for name in slices} - {None}
    if len(people) > 1:
        raise InputError(f"{folder} has slices of {some(sorted(map(str, people)))}. Give each scan its own folder.")


def _note_shared_ids(files: list[_File], imported: Imported) -> None:
    classes = Counter(subject for subject, _ in {(file.subject, file.class_name) for file in files})
    shared = sorted(subject for subject, count in classes.items() if count > 1)
    if shared:
        imported.found.append(
            f"{some(shared, 3)} in several classes, each taken as one person whose diagnosis changed. "
            "If the numbering starts again in each class, make the ids differ"
        )


def _file_column(file: Path) -> str | None:
    if is_scan(file):
        return "t1"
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
