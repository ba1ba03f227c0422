"""DementiaBank's Pitt corpus, and the ADReSS and ADReSSo challenges drawn from it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from alzray.audio import RECORDING_SUFFIXES
from alzray.basics.errors import InputError
from alzray.basics.text import read_text
from alzray.importers.download import MMSE_LABEL, Imported, ImportOptions, cells, sex
from alzray.tables.reading import read_table
from alzray.text.transcript import MAX_TRANSCRIPT_BYTES

_PARTICIPANT = re.compile(r"^@ID:\s*([^|]*\|[^|]*\|PAR\|.*)$", re.MULTILINE)
_PARTICIPANT_FIELDS = ("language", "corpus", "code", "age", "sex", "group", "ses", "role", "education")  # of CHAT's @ID
_TIME_MARK = "\x15"
_ADRESS_TABLE = re.compile(r"meta_data\.txt$|mmse-scores\.csv$", re.IGNORECASE)
_ADRESS_GROUPS = {"cc": "CN", "cn": "CN", "cd": "AD", "ad": "AD", "no_decline": "no_decline", "decline": "decline"}


def import_pitt(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported = Imported()
    recordings, transcripts = _pitt_files(files, options.task, imported)
    imported.found += [f"{len(recordings)} recordings", f"{len(transcripts)} transcripts"]
    for stem in sorted(recordings.keys() | transcripts.keys()):
        if stem not in transcripts:
            imported.leave_out("no transcript, so no diagnosis", stem)
        else:
            person, visit = stem.split("-")
            details = _from_transcript(transcripts[stem], imported)
            imported.rows.append({"subject": person, "visit": int(visit), **details, "recording": recordings.get(stem)})
    imported.note_matches(["group", "age", "mmse", "recording", "transcript"])
    classes = {"Control": ["Control"], "AD": ["ProbableAD", "PossibleAD"]}
    imported.study = {"label": {"column": "group", "classes": classes}, "other_labels": [MMSE_LABEL]}
    return imported


def _pitt_files(files: list[Path], task: str, imported: Imported) -> tuple[dict[str, Path], dict[str, Path]]:
    """The task's recordings and its transcripts, each by file stem."""
    recordings: dict[str, Path] = {}
    transcripts: dict[str, Path] = {}
    for file in files:
        if _is_transcript(file):
            same_kind = transcripts
        elif _is_recording(file):
            same_kind = recordings
        else:
            continue
        if task.lower() not in (folder.lower() for folder in _nearest_folders(file)):
            imported.leave_out(f"not in a folder of the task '{task}' (see --task)", file.name)
        elif not re.fullmatch(r"\d{3}-\d+", file.stem):
            imported.leave_out("not named <person>-<visit>", file.name)
        elif file.stem in same_kind:
            imported.leave_out("a second copy of the same visit", file.name)
        else:
            same_kind[file.stem] = file
    return recordings, transcripts


def import_adress(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported = Imported()
    people = _adress_people(files, imported)
    # Who speaks when is in a transcript (ADReSS), or in a table in the folder `segmentation` (ADReSSo).
    turns = {file.stem: file for file in files if _is_transcript(file) or "segmentation" in _nearest_folders(file)}
    for file in filter(_is_recording, files):
        group = _ADRESS_GROUPS.get(file.parent.name.lower())
        if any("chunks" in folder.lower() for folder in _nearest_folders(file)):
            imported.leave_out("a chunk of a full recording", file.name)
        elif group is None:
            imported.leave_out("not in a class's folder, as in the unlabelled test set", file.name)
        else:
            label = "diagnosis" if group in ("CN", "AD") else "progression"
            transcript = turns.get(file.stem)
            row = {"subject": file.stem, **people.get(file.stem, {}), label: group, "recording": file}
            if transcript and _is_transcript(transcript):
                row |= {"transcript": _from_transcript(transcript, imported)["transcript"], "text": transcript}
            else:
                row["transcript"] = transcript
            imported.rows.append(row)

    imported.leave_out_absent("person with no recording", [*people, *turns])
    id_initials = {row["subject"][:1].lower() for row in imported.rows}  # S001 in ADReSS, adrso001 in ADReSSo
    if len(id_initials) > 1:
        raise InputError(
            f"{root} mixes ADReSS and ADReSSo, which share people under different ids. Import one at a time."
        )
    imported.note_matches(["diagnosis", "mmse", "transcript"])
    if any("diagnosis" in row for row in imported.rows):
        column, classes = "diagnosis", ["CN", "AD"]
    else:
        column, classes = "progression", ["no_decline", "decline"]
    imported.study = {"label": {"column": column, "classes": {name: [name] for name in classes}}}
    imported.study["other_labels"] = [MMSE_LABEL]
    if not any("text" in row for row in imported.rows):
        imported.study["recognise"] = "en"
    return imported


def _adress_people(files: list[Path], imported: Imported) -> dict[str, dict[str, Any]]:
    people = {}
    for file in files:
        if not _ADRESS_TABLE.search(file.name):
            continue
        table = read_table(file, ["ID", "age", "gender", "mmse", "adressfname"])
        imported.found.append(f"{file.name}: {len(table)} rows")
        id_column = "ID" if table.has("ID") else "adressfname"
        if not table.has(id_column):
            raise InputError(f"{file} has no column ID or adressfname. Download it again.")
        for row in cells(table, {"age": "age", "mmse": "mmse"}, {"subject": id_column, "sex": "gender"}):
            people[row["subject"]] = row | {"sex": sex(row.get("sex", ""))}
    return people


def _from_transcript(file: Path, imported: Imported) -> dict[str, Any]:
    """The cells that a CHAT transcript gives. It is named as the `transcript` only if it has time marks."""
    text = read_text(file, MAX_TRANSCRIPT_BYTES)
    header = _PARTICIPANT.search(text)
    values = header[1].split("|") if header else []
    participant = {name: value.strip() for name, value in zip(_PARTICIPANT_FIELDS, values, strict=False)}
    is_timed = has_time_marks(file)
    if not is_timed:
        imported.leave_out("transcript without time marks (the whole recording is used)", file.name)
    return {
        "group": participant.get("group", ""),
        "age": participant.get("age", "").partition(";")[0],  # CHAT writes years;months.days
        "sex": sex(participant.get("sex", "")),
        "mmse": participant.get("education", ""),  # DementiaBank keeps the MMSE in this field
        "transcript": file if is_timed else None,
        "text": file,
    }


def has_time_marks(file: Path) -> bool:
    return _is_transcript(file) and _TIME_MARK.encode() in file.read_bytes()


def _is_transcript(file: Path) -> bool:
    return file.suffix.lower() == ".cha"


def _is_recording(file: Path) -> bool:
    return file.suffix.lower() in RECORDING_SUFFIXES


def _nearest_folders(file: Path) -> tuple[str, ...]:
    """The names of the two folders above the file."""
    return file.parts[-3:-1]
