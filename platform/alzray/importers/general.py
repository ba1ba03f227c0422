"""Layouts that belong to no one data set: BIDS, and a folder per class."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from alzray.audio import RECORDING_SUFFIXES
from alzray.basics.errors import InputError, did_you_mean
from alzray.importers.download import Imported, ImportOptions, cells
from alzray.mri.pictures import SUFFIXES as PICTURE_SUFFIXES
from alzray.tables.files import read_table
from alzray.tables.table import normal_name

_FILE_COLUMNS = {
    "t1": (".nii", ".nii.gz", ".mgz", ".hdr", ".dcm"),
    "image": PICTURE_SUFFIXES,
    "recording": RECORDING_SUFFIXES,
}
_LABEL_COLUMNS = ("diagnosis", "dx", "group", "cdr")
_SPLIT_FOLDERS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_BY_SEVERITY = (
    r"\b(cn|nc|hc|cu|nl)\b|control|(?<!ab)normal|(?<!un)healthy|^no",
    "smc|scd",
    "emci|very",
    "^s?mci",
    "[lp]mci|mild",
    "moderate",
)


def import_bids(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported = Imported()
    if not (root / "participants.tsv").is_file():
        raise InputError(f"{root} has no participants.tsv. Name the top folder of the BIDS data set.")
    people = _keyed(root / "participants.tsv", "participant_id", "sub-")
    sessions = {
        f.parent.name: _keyed(f, "session_id", "ses-")
        for f in files
        if f.name.endswith("_sessions.tsv") and f.parent.parent == root
    }
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for file in (file for file in files if re.search(r"_T1w\.nii(\.gz)?$", file.name)):
        if not (place := re.fullmatch(r"(sub-[^/]+)/(?:(ses-[^/]+)/)?anat/[^/]+", file.relative_to(root).as_posix())):
            imported.leave_out("not under sub-*/anat, as in derivatives", file.name)
        elif (key := (place[1], place[2] or "")) in rows:
            imported.leave_out("another scan of the same visit was preferred", file.name)
        elif place[1] not in people:
            imported.leave_out("not in participants.tsv", place[1])
        else:
            # A column of the sessions table is about that visit. Where it is empty, the person's value is not
            # the visit's.
            own, ids = sessions.get(key[0], {}), {"subject": key[0], "session": key[1]}
            unknown = {column: "" for row in own.values() for column in row}
            rows[key] = ids | people[key[0]] | unknown | own.get(key[1], {}) | ids | {"t1": file}
    imported.rows = list(rows.values())
    columns = {column for row in imported.rows for column in row}
    label = normal_name(options.label) if options.label else next((c for c in _LABEL_COLUMNS if c in columns), "")
    if imported.rows and label not in columns:
        raise InputError(f"--label: name the column that holds the diagnosis. {did_you_mean(label, sorted(columns))}")
    imported.note_matches([label])
    imported.study = {
        "label": {"column": label, "classes": _mildest_first(row.get(label, "") for row in imported.rows)}
    }
    return imported


def import_folders(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    pattern, imported = _subject_pattern(options.subject_pattern), Imported()
    for file in files:
        parts = [part for part in file.relative_to(root).parts if part.lower() not in _SPLIT_FOLDERS]
        column = next((name for name, suffixes in _FILE_COLUMNS.items() if file.name.lower().endswith(suffixes)), None)
        if column is None:
            if file.suffix.lower() != ".img":  # which its .hdr stands for
                imported.leave_out("not a scan, picture or recording", file.name)
        elif len(parts) < 2:
            imported.leave_out("not in a class's folder", file.name)
        elif not (found := pattern.search("/".join(parts[1:]))) or not found[min(1, pattern.groups)]:
            imported.leave_out("--subject-pattern does not match", file.name)
        else:
            path = file.parent if file.suffix.lower() == ".dcm" else file
            imported.rows.append({"subject": found[min(1, pattern.groups)], "class": parts[0], column: path})
    imported.study = {"label": {"column": "class", "classes": _mildest_first(row["class"] for row in imported.rows)}}
    return imported


def _keyed(file: Path, key: str, prefix: str) -> dict[str, dict[str, Any]]:
    table = read_table(file, [key])
    rows = cells(table, {}, {normal_name(name): name for name in table.header if name and normal_name(name) != key})
    return {prefix + id_.removeprefix(prefix): row for id_, row in zip(table.text(key), rows, strict=True)}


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
    def severity(name: str) -> int:
        return next(
            (rank for rank, words in enumerate(_BY_SEVERITY) if re.search(words, name.lower())), len(_BY_SEVERITY)
        )

    spellings = {normal_name(name): name for name in sorted(set(names) - {""})}
    return {name: [name] for name in sorted(spellings.values(), key=severity)}
