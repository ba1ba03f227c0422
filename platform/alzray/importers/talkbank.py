"""DementiaBank's Pitt corpus, and the ADReSS and ADReSSo challenges drawn from it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from alzray.audio import RECORDING_SUFFIXES
from alzray.audio.turns import MAX_TRANSCRIPT_BYTES
from alzray.basics.errors import InputError
from alzray.basics.text import read_text
from alzray.importers.download import Imported, ImportOptions, cells, sex
from alzray.tables.files import read_table

_PARTICIPANT = re.compile(r"^@ID:\s*([^|]*\|[^|]*\|PAR\|.*)$", re.MULTILINE)
_ADRESS_GROUPS = {"cc": "CN", "cn": "CN", "cd": "AD", "ad": "AD", "no_decline": "no_decline", "decline": "decline"}


def import_pitt(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported, recordings, transcripts = Imported(), dict[str, Path](), dict[str, Path]()
    for file in files:
        if file.suffix.lower() not in (".cha", *RECORDING_SUFFIXES):
            continue
        if options.task.lower() not in (part.lower() for part in file.parts[-3:-1]):
            imported.leave_out(f"not in a folder of the task '{options.task}' (see --task)", file.name)
        elif not re.fullmatch(r"\d{3}-\d+", file.stem):
            imported.leave_out("not named <person>-<visit>", file.name)
        elif (transcripts if file.suffix.lower() == ".cha" else recordings).setdefault(file.stem, file) != file:
            imported.leave_out("a second copy of the same visit", file.name)
    imported.found += [f"{len(recordings)} recordings", f"{len(transcripts)} transcripts"]
    for stem in sorted(recordings.keys() | transcripts.keys()):
        if stem not in recordings or stem not in transcripts:
            imported.leave_out("no recording" if stem in transcripts else "no transcript, so no diagnosis", stem)
            continue
        person, visit = stem.split("-")
        imported.rows.append(
            {
                "subject": person,
                "visit": int(visit),
                **_from_transcript(transcripts[stem], imported),
                "recording": recordings[stem],
            }
        )
    imported.note_matches(["group", "age", "mmse", "transcript"])
    imported.study = {
        "label": {"column": "group", "classes": {"Control": ["Control"], "AD": ["ProbableAD", "PossibleAD"]}}
    }
    return imported


def import_adress(files: list[Path], root: Path, options: ImportOptions) -> Imported:
    imported, people = Imported(), dict[str, dict[str, Any]]()
    for file in (file for file in files if re.search(r"meta_data\.txt$|mmse-scores\.csv$", file.name, re.IGNORECASE)):
        table = read_table(file, ["ID", "age", "gender", "mmse", "adressfname"])
        imported.found.append(f"{file.name}: {len(table)} rows")
        for row in cells(
            table,
            {"age": "age", "mmse": "mmse"},
            {"subject": "ID" if table.has("ID") else "adressfname", "sex": "gender"},
        ):
            people[row["subject"]] = row | {"sex": sex(row.get("sex", ""))}
    turns = {file.stem: file for file in files if file.suffix.lower() == ".cha" or "segmentation" in file.parts[-3:-1]}
    for file in (file for file in files if file.suffix.lower() in RECORDING_SUFFIXES):
        if any("chunks" in part.lower() for part in file.parts[-3:-1]):
            imported.leave_out("a chunk of a full recording", file.name)
        elif (group := _ADRESS_GROUPS.get(file.parent.name.lower())) is None:
            imported.leave_out("not in a class's folder, as in the unlabelled test set", file.name)
        else:
            label = {"diagnosis" if group in ("CN", "AD") else "progression": group}
            transcript = turns.get(file.stem)
            timed = (
                _from_transcript(transcript, imported)["transcript"]
                if transcript and transcript.suffix.lower() == ".cha"
                else transcript
            )
            imported.rows.append(
                {"subject": file.stem} | people.get(file.stem, {}) | label | {"recording": file, "transcript": timed}
            )
    if len({row["subject"][:1].lower() for row in imported.rows}) > 1:
        raise InputError(
            f"{root} mixes ADReSS and ADReSSo, which share people under different ids. Import one at a time."
        )
    imported.note_matches(["diagnosis", "mmse", "transcript"])
    has_diagnosis = any("diagnosis" in row for row in imported.rows)
    column, classes = ("diagnosis", ["CN", "AD"]) if has_diagnosis else ("progression", ["no_decline", "decline"])
    imported.study = {"label": {"column": column, "classes": {name: [name] for name in classes}}}
    return imported


def _from_transcript(file: Path, imported: Imported) -> dict[str, Any]:
    text = read_text(file, MAX_TRANSCRIPT_BYTES)
    header = _PARTICIPANT.search(text)
    fields = [field.strip() for field in (header[1] if header else "").split("|")] + [""] * 9
    if not (is_timed := "\x15" in text):
        imported.leave_out("transcript without time marks (the whole recording is used)", file.name)
    age = fields[3].partition(";")[0]
    return {
        "group": fields[5],
        "age": age,
        "sex": sex(fields[4]),
        "mmse": fields[8],
        "transcript": file if is_timed else None,
    }
