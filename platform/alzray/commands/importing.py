"""`alzray import`: a download becomes a cohort file and a starter study."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.errors import InputError, did_you_mean, some
from alzray.basics.files import write_text
from alzray.basics.home import is_address
from alzray.basics.text import format_yaml
from alzray.cohort.dealing import strata
from alzray.cohort.selection import meets
from alzray.cohort.spec import Condition
from alzray.importers.adni import import_adni
from alzray.importers.download import Imported, ImportOptions, is_filled, list_files
from alzray.importers.general import import_bids, import_folders
from alzray.importers.oasis import import_oasis
from alzray.importers.talkbank import import_adress, import_pitt
from alzray.store.outputs import Outputs, lasting_folder, starts_with
from alzray.tables.files import read_table, write_rows

IMPORTERS = {
    "adni": import_adni,
    "oasis": import_oasis,
    "pitt": import_pitt,
    "adress": import_adress,
    "bids": import_bids,
    "folders": import_folders,
}
_LEAST_SUBJECTS = 3  # one to test, and two inner folds
_SUBJECTS_FOR_FOLDS = 10
_FILE_INPUTS: dict[str, dict[str, Any]] = {
    "t1": {"kind": "mri", "spacing_mm": 4},
    "image": {"kind": "image", "side": 64},
    "recording": {"kind": "speech"},
}


@dataclass(frozen=True)
class ImportResult:
    cohort: Path
    study: Path | None  # None if too few subjects are labelled
    summary: str


def import_cohort(
    source: str, root: str | Path, out: str | Path, overwrite: bool = False, **options: Any
) -> ImportResult:
    """The starter study goes beside `out`, under the same name, unless a file is already there."""
    if source not in IMPORTERS:
        raise InputError(f"there is no importer '{source}'. {did_you_mean(source, IMPORTERS)}")
    if is_address(root) or is_address(out):
        raise InputError("import works on folders. Import first, then copy the download and the cohort to S3 together.")
    root, out = Path(root).absolute(), Path(out).absolute()
    study = out.with_suffix(".yaml")
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out}: name a .csv file.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} exists. Name another file or, if an earlier import wrote it, pass --overwrite.")
    if out.exists():
        _outputs_beside(out).require_replaceable([out])  # now, or the download would be read without that table
    imported = IMPORTERS[source]([file for file in list_files(root) if file != out], root, ImportOptions.parse(options))
    lines = [f"Found: {line}" for line in imported.found]
    lines += [
        f"Left out: {len(items)}, {reason}: {some(dict.fromkeys(items), 3)}"
        for reason, items in imported.left_out.items()
    ]
    if not imported.rows:
        raise InputError(
            "\n".join([f"{root} holds no visit in the layout of {source}; docs/importing.md shows it.", *lines])
        )
    folder = lasting_folder(out.parent).resolve()
    with _outputs_beside(out) as outputs:
        outputs.claim([out])
        write_rows([{key: _cell(value, folder) for key, value in row.items()} for row in imported.rows], out)
    lines.append(
        f"Wrote {out}: {len(imported.rows)} visits of {len({row['subject'] for row in imported.rows})} subjects"
    )
    if study.exists():
        lines.append(f"Kept {study}, which was already there")
    elif starter := _starter(imported, out, lines):
        write_text(study, format_yaml(starter))
        lines.append(
            f"Wrote {study}, with the classes in the order {', '.join(starter['label']['classes'])}; "
            "the mildest must be first"
        )
        lines.append(f"Next: alzray check {study}")
    return ImportResult(out, study if study.exists() else None, "\n".join(lines))


def _outputs_beside(cohort: Path) -> Outputs:
    def is_earlier_import(file: Path) -> bool:
        return file.with_suffix(".yaml").exists() and starts_with(file, "subject,")

    return Outputs(cohort.parent, "import", is_from_format_1=is_earlier_import)


def _cell(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        relative = os.path.relpath(value, folder)
        return f"./{relative}" if relative.startswith(("=", "@", "+", "-")) else relative
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _starter(imported: Imported, cohort: Path, lines: list[str]) -> dict[str, Any] | None:
    given, table = imported.study, read_table(cohort, ["subject"])
    kept = np.ones(len(table), dtype=bool)
    for column, condition in given.get("filter", {}).items():
        kept &= meets(table, column, Condition.parse(condition))
    classes = dict(given["label"]["classes"])
    while True:  # dropping a class can give its subjects to a milder one
        member = np.array([kept & meets(table, given["label"]["column"], Condition.parse(c)) for c in classes.values()])
        if len(classes) < 2:
            lines.append(f"No starter study: it needs two classes with {_LEAST_SUBJECTS} subjects each")
            return None
        used = member.any(axis=0)
        counts = np.bincount(strata(table.text("subject")[used], member.argmax(axis=0)[used]), minlength=len(classes))
        if counts.min() >= _LEAST_SUBJECTS:
            break
        del classes[smallest := list(classes)[counts.argmin()]]
        lines.append(f"Left out of the starter study: class {smallest}, with {counts.min()} subjects")
    rows = [imported.rows[position] for position in np.flatnonzero(used)]
    # An input that many visits lack, as in a part of a download, could leave a fold without a class.
    common = {c for c in table.header if np.mean([is_filled(row.get(c)) for row in rows]) >= 0.8}
    inputs = {
        column: {**spec, "column": column, **given.get(column, {})}
        for column, spec in _FILE_INPUTS.items()
        if any(isinstance(row.get(column), Path) for row in rows)
    }
    if "recording" in inputs and any(row.get("transcript") for row in rows):
        inputs["recording"]["transcript"] = "transcript"
    if columns := [column for column in given.get("columns", []) if column in common]:
        inputs["clinical"] = {"kind": "table", "columns": columns}
    models: dict[str, Any] = {
        name: {"family": "auto" if name in ("clinical", "recording") else "logistic", "inputs": [name]}
        for name in inputs
    }
    if "t1" in inputs and "t1" not in common and len(inputs) > 1:
        del models["t1"]
        lines.append(
            "The starter study has no model of the scans, since many visits lack one; add it when they are all there"
        )
    if len(models) > 1 and common >= inputs.keys() - {"clinical"}:
        models["fused"] = {"family": "stack", "members": list(models)}
    has_age = "age" in common and not table.words("age").any()
    return {
        "name": re.sub(r"[^\w-]+", "-", cohort.stem).strip("-") or "study",
        "cohort": cohort.name,
        "subject": "subject",
        "label": given["label"] | {"classes": classes},
        **({"filter": given["filter"]} if "filter" in given else {}),
        "covariates": {role: role for role in ("age", "sex", "site") if role in common and (role != "age" or has_age)},
        "inputs": inputs,
        "models": models,
        "evaluation": {"test": {"folds": 5}}
        if counts.min() >= _SUBJECTS_FOR_FOLDS
        else {"test": {"fraction": 0.2}, "inner_folds": 2},
    }
