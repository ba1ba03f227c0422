"""`alzray preprocess` and `alzray segment`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from alzray.basics.digests import digest
from alzray.basics.errors import Problems
from alzray.commands.batch import Ledger, named_files, table_of_files
from alzray.commands.scan_files import SCAN, Export, Preprocessed, Segmented
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache, Entry
from alzray.inputs.catalogue import source_problems, with_helpers
from alzray.inputs.items import Item
from alzray.inputs.kinds.mri import MriInput
from alzray.inputs.kinds.mri_review import ScanReview
from alzray.inputs.prepare import FAILED_BY_USER, prepare
from alzray.store.outputs import Outputs, lasting_folder
from alzray.store.place import Place
from alzray.tables.writing import write_rows

_SEGMENT_SPACING_MM = 4  # segmentation samples the scan itself, so the MNI volume can be small

Chain = dict[str, Item]  # a scan's item, and then those of the inputs that are made from it


def preprocess_scans(
    scans: Iterable[str | Path], out: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Writes each scan's volume in MNI space and its brain mask, with qc.csv and qc.html.

    Args:
        scans: Raw T1 scans: files, DICOM folders or glob patterns.
        out: The folder to write to.
        settings: Those of `Steps`.

    Returns:
        By the name of each scan's results, why it failed, or "" if it did not.

    Example:
        >>> alzray.preprocess_scans(["scans/*.nii.gz"], "preprocessed", {"spacing_mm": 2})
    """
    chains = _process(Preprocessed, scans, lasting_folder(out), dict(settings or {}))
    return {name: _problem(chain) for name, chain in chains.items()}


def segment_scans(
    scans: Iterable[str | Path], out: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Writes each scan's regions, hippocampi, tissues and grey-matter map, with regions.csv and quality control.

    Args:
        scans: Raw T1 scans: files, DICOM folders or glob patterns.
        out: The folder to write to.
        settings: Those of `Steps`, for the preprocessing that comes first.

    Returns:
        By the name of each scan's results, why it failed, or "" if it did not.

    Example:
        >>> alzray.segment_scans(["scans/first.nii.gz"], "segmented")
    """
    chains = _process(Segmented, scans, lasting_folder(out), {"spacing_mm": _SEGMENT_SPACING_MM, **(settings or {})})
    return {name: _problem(chain) for name, chain in chains.items()}


def _process(
    export: type[Export], scans: Iterable[str | Path], folder: Place, settings: dict[str, Any]
) -> dict[str, Chain]:
    spec = MriInput.parse(settings | {"kind": "mri", "column": "file"}, "--set")
    inputs = {SCAN: spec, **export.DERIVED_INPUTS}
    Problems(source_problems(inputs)).raise_any()
    files = named_files(scans)
    ledger = Ledger(folder, export.COMMAND, files)
    cache = Cache.default()
    # The two commands share their quality files, so they own them under one name.
    with Outputs(folder, "preprocess or segment", files.values(), ledger.is_from_format_1) as outputs:
        images = [file for name in files for file in export.file_names(name)]
        of_all_batches = [*ScanReview.FILES, *(f"{table}.csv" for table in export.TABLES)]
        outputs.require_replaceable([*of_all_batches, *images])
        outputs.claim(of_all_batches)
        review = ScanReview({SCAN: spec}, outputs, keeps_other_scans=True)
        with Engine(cache.place, folder) as engine:
            table = table_of_files(list(files.values()))
            items = prepare(with_helpers(inputs), table, cache, engine.run_jobs_if_long, verdicts=review.verdicts).items
            chains = {name: {used: items[used][row] for used in inputs} for row, name in enumerate(files)}
            _export_what_is_new(export, chains, ledger, outputs, engine)
        with outputs.rewriting(of_all_batches):
            review.write(items)
            _write_tables(export, chains, ledger, outputs, review.verdicts)
    return chains


def _export_what_is_new(
    export: type[Export], chains: Mapping[str, Chain], ledger: Ledger, outputs: Outputs, engine: Engine
) -> None:
    ledger.take_names({name: chain[SCAN].content for name, chain in chains.items()})
    jobs = {}
    for name, chain in chains.items():
        file_names = export.file_names(name)
        entries = _entries(chain)
        if not chain[SCAN].content:  # its disk may only be unmounted
            continue
        if not entries:
            outputs.remove(file_names)  # from before it failed, or before the user failed it
        elif ledger.key_of(name) != _key(entries) or not all(map(outputs.existing, file_names)):
            jobs[name] = export([outputs.folder / file for file in file_names], entries)
    outputs.claim(file for name in jobs for file in export.file_names(name))  # until now, an edit was the user's
    ledger.note("key", dict.fromkeys(jobs, ""))  # if we are stopped now, these do not pass for current
    engine.run_jobs_if_long("files", list(jobs.values()), uses_torch=False)
    ledger.note("key", {name: _key(job.entries) for name, job in jobs.items()})


def _write_tables(
    export: type[Export], chains: Mapping[str, Chain], ledger: Ledger, outputs: Outputs, verdicts: Mapping[str, bool]
) -> None:
    measures = {name: export.measures(_entries(chain)) for name, chain in chains.items() if _entries(chain)}
    for table in export.TABLES:
        rows = {}
        for name, chain in chains.items():
            measured = measures[name][table] if name in measures else {}
            rounded = {key: float(f"{value:.5g}") for key, value in measured.items()}
            rows[name] = {"scan": str(chain[SCAN].files[0]), "name": name, **rounded, "problem": _problem(chain)}
        ledger.note(table, rows)  # so that earlier batches keep their rows
        of_all_batches = [_as_judged(made, table, verdicts) for made in ledger.made.values() if table in made]
        write_rows(of_all_batches, outputs.path(f"{table}.csv"))


def _as_judged(made: Mapping[str, Any], table: str, verdicts: Mapping[str, bool]) -> dict[str, Any]:
    """The user may since have failed a scan of an earlier batch."""
    row: dict[str, Any] = made[table]
    if verdicts.get(made.get("content", ""), True):
        return row
    return {"scan": row["scan"], "name": row["name"], "problem": f"{row['scan']}: {FAILED_BY_USER}"}


def _entries(chain: Chain) -> dict[str, Entry]:
    """Empty if any step failed."""
    entries = {name: item.usable_entry for name, item in chain.items() if item.usable_entry}
    return entries if len(entries) == len(chain) else {}


def _key(entries: Mapping[str, Entry]) -> str:
    return digest([entry.key for entry in entries.values()])


def _problem(chain: Chain) -> str:
    return next((item.problem for item in chain.values() if item.problem), "")
