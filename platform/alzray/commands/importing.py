"""`alzray import`: a download becomes a cohort file and a starter study."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alzray.basics.errors import InputError, did_you_mean, some
from alzray.basics.files import write_text
from alzray.basics.home import is_address
from alzray.importers.adni import import_adni
from alzray.importers.archives import is_archive, is_unpacked_beside, unpacked
from alzray.importers.bids import import_bids
from alzray.importers.download import Imported, ImportOptions, list_files
from alzray.importers.folders import import_folders
from alzray.importers.oasis import import_oasis
from alzray.importers.starter import other_labels, starter_study
from alzray.importers.starter_text import starter_text
from alzray.importers.talkbank import import_adress, import_pitt
from alzray.store.outputs import Outputs, lasting_folder, starts_with
from alzray.store.place import Place
from alzray.tables.reading import read_table
from alzray.tables.writing import write_rows

IMPORTERS = {
    "adni": import_adni,
    "oasis": import_oasis,
    "pitt": import_pitt,
    "adress": import_adress,
    "bids": import_bids,
    "folders": import_folders,
}
_COME_IN_SEVERAL_ARCHIVES = ("adni", "oasis")
_FORMULA_STARTS = ("=", "@", "+", "-")  # a spreadsheet takes a cell that starts so for a formula


@dataclass(frozen=True)
class ImportResult:
    cohort: Path
    study: Path | None  # None if too few subjects are labelled
    summary: str


def import_cohort(
    source: str, root: str | Path, out: str | Path, overwrite: bool = False, **options: Any
) -> ImportResult:
    """Turns a downloaded data set into a cohort file and a starter study. The download is never changed.

    The starter study is written beside `out`, with the suffix `.yaml`, unless a file is already there.

    Args:
        source: The download's layout: "adni", "oasis", "pitt", "adress", "bids" or "folders".
        root: The folder that holds the download, or its `.zip` or `.tar.gz` file. Archives are unpacked beside `out`.
        out: The cohort's `.csv` file.
        overwrite: Whether to replace a cohort file that an earlier import wrote.
        **options: Each of these is read only by the importers that it names.

            * window_days (adni, oasis): How many days a diagnosis or a measure may be from its scan. The default is
              90 for ADNI and 180 for OASIS-3.
            * horizon_months (adni): MCI is progressive if AD follows within this many months. The default is 36.
            * task (pitt): The name of the task's folder. The default is "cookie".
            * label (bids): The column that holds the diagnosis. The default is the first there is of diagnosis, dx,
              group and cdr.
            * subject_pattern (folders, required): A regular expression whose group finds the person's id in a
              file's path below its class folder.

    Returns:
        The paths of the cohort and of the study, and a summary of what was found, left out and written. `study` is
        None if there is no such file because too few subjects are labelled.

    Raises:
        InputError: If the source or an option is unknown or invalid, `root` or `out` is an address such as `s3://...`,
            `out` is not a `.csv` file or may not be replaced, or `root` holds no visit in the layout of `source`.

    Example:
        >>> import alzray
        >>> result = alzray.import_cohort("adni", "downloads/adni", "cohort.csv", window_days=60)
        >>> print(result.summary)
        >>> alzray.run(result.study, "runs/first")
    """
    if source not in IMPORTERS:
        raise InputError(f"there is no importer '{source}'. {did_you_mean(source, IMPORTERS)}")
    if is_address(root) or is_address(out):
        raise InputError("import works on folders. Import first, then copy the download and the cohort to S3 together.")
    root, out = Path(root).absolute(), Path(out).absolute()
    study = out.with_suffix(".yaml")
    _check_cohort_file(out, overwrite)

    settings = ImportOptions.parse(options)
    unpacking = out.with_name(f"{out.stem}-unpacked")
    folder = unpacked(root, unpacking) if is_archive(root) else root
    files = [file for file in list_files(folder) if file != out]
    if source in _COME_IN_SEVERAL_ARCHIVES and folder == root:
        files = [file for file in files if not file.is_relative_to(unpacking)]
        for archive in [file for file in files if is_archive(file) and not is_unpacked_beside(file)]:
            files += list_files(unpacked(archive, unpacking))
    imported = IMPORTERS[source](files, folder, settings)
    lines = _findings(imported)
    if not imported.rows:
        problem = f"{root} holds no visit in the layout of {source}; docs/importing.md shows it."
        raise InputError("\n".join([problem, *lines]))

    _write_cohort(imported, out)
    subjects = {row["subject"] for row in imported.rows}
    lines.append(f"Wrote {out}: {len(imported.rows)} visits of {len(subjects)} subjects")
    if study.exists():
        lines += _of_kept_study(study, imported)
    else:
        lines += _write_starter(imported, out, study)
    return ImportResult(out, study if study.exists() else None, "\n".join(lines))


def _check_cohort_file(out: Path, overwrite: bool) -> None:
    if out.suffix.lower() != ".csv":
        raise InputError(f"--out {out}: name a .csv file.")
    if not out.exists():
        return
    if not overwrite:
        raise InputError(f"{out} exists. Name another file or, if an earlier import wrote it, pass --overwrite.")
    # Checked before the download is read: if `out` is one of its tables, it would be read without that table.
    _outputs_beside(out).require_replaceable([out.name])


def _findings(imported: Imported) -> list[str]:
    lines = [f"Found: {line}" for line in imported.found]
    for reason, items in imported.left_out.items():
        examples = some(dict.fromkeys(items), 3)
        lines.append(f"Left out: {len(items)}, {reason}: {examples}")
    return lines


def _of_kept_study(study: Path, imported: Imported) -> list[str]:
    """It may be from a download that had no better label, as ADNI's has none without DXSUM."""
    lines = [f"Kept {study}, which was already there"]
    column = imported.study["label"]["column"]
    if f"column: {column}".encode() not in study.read_bytes():
        lines.append(f"Caution: its label is not {column}, which a new starter would take. Delete it to get one")
    return lines


def _write_cohort(imported: Imported, out: Path) -> None:
    folder = lasting_folder(out.parent).path.resolve()
    with _outputs_beside(out) as outputs:
        rows = [{column: _cell(value, folder) for column, value in row.items()} for row in imported.rows]
        write_rows(rows, outputs.path(out.name))


def _write_starter(imported: Imported, cohort: Path, study: Path) -> list[str]:
    """Writes the starter study, if the cohort allows one. Returns the lines for the summary."""
    table = read_table(cohort, ["subject"])
    starter, lines = starter_study(imported, table, cohort)
    if starter is None:
        return lines
    others = other_labels(imported)
    write_text(study, starter_text(starter, others))
    classes = ", ".join(starter["label"]["classes"])
    lines.append(f"Wrote {study}, with the classes in the order {classes}; the mildest must be first")
    if others:
        lines.append(f"It also offers as a label: {', '.join(label.get('time', label['column']) for label in others)}")
    lines.append(f"Next: alzray check {study}")
    return lines


def _outputs_beside(cohort: Path) -> Outputs:
    def is_earlier_import(file: Path) -> bool:
        return file.with_suffix(".yaml").exists() and starts_with(file, "subject,")

    return Outputs(Place(cohort.parent), "import", is_from_format_1=is_earlier_import)


def _cell(value: Any, folder: Path) -> Any:
    """The value as the cohort file holds it: a path relative to `folder`, and a whole number without `.0`."""
    if isinstance(value, Path):
        relative = os.path.relpath(value, folder)
        return f"./{relative}" if relative.startswith(_FORMULA_STARTS) else relative
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value
