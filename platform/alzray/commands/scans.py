"""`alzray preprocess` and `alzray segment`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.basics.errors import Problems
from alzray.commands.batch import Ledger, named_files, table_of_files
from alzray.engine.work import Engine
from alzray.inputs.base import MAIN, Input
from alzray.inputs.cache import Entry, default_cache
from alzray.inputs.hippocampus import HippocampusInput
from alzray.inputs.kinds import source_problems
from alzray.inputs.mri import MriInput
from alzray.inputs.prepare import Item, Job, prepare
from alzray.inputs.quality_files import QUALITY_FILES, read_verdicts, write_quality
from alzray.mri.scan import Grid, Scan
from alzray.store.outputs import Outputs, lasting_folder
from alzray.tables.files import write_rows

_SEGMENT_SPACING_MM = 4  # segmentation samples the scan itself, so the MNI volume can be small


def preprocess_scans(
    scans: Iterable[str | Path], out: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Writes each scan's MNI volume and brain mask, with qc.csv and qc.html. Returns each scan's problem, or ""."""
    found = _process("preprocess", scans, lasting_folder(out), dict(settings or {}), {})
    return {name: item.problem for name, (item,) in found.items()}


def segment_scans(
    scans: Iterable[str | Path], out: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Writes each scan's hippocampus labels, with volumes.csv and the QC files. Returns each scan's problem, or ""."""
    derived = {"hippocampus": HippocampusInput(kind="hippocampus", source="scan")}
    found = _process(
        "segment", scans, lasting_folder(out), {"spacing_mm": _SEGMENT_SPACING_MM, **(settings or {})}, derived
    )
    return {name: scan.problem or segmented.problem for name, (scan, segmented) in found.items()}


def _process(
    command: str, scans: Iterable[str | Path], folder: Path, settings: dict[str, Any], derived: Mapping[str, Input]
) -> dict[str, tuple[Item, ...]]:
    spec = MriInput.parse(settings | {"kind": "mri", "column": "file"}, "--set")
    inputs, is_segmenting = {"scan": spec, **derived}, bool(derived)
    Problems(source_problems(inputs)).raise_any()
    ledger = Ledger(folder, command, files := named_files(scans))
    # The two commands share their quality files.
    with Outputs(folder, "preprocess or segment", files.values(), ledger.is_from_format_1) as outputs:
        tables = [*QUALITY_FILES, "volumes.csv"] if is_segmenting else QUALITY_FILES
        results = [file for name in files for file in _result_files(folder, name, is_segmenting)]
        outputs.claim([*(folder / name for name in tables), *results])
        verdicts = read_verdicts(folder, filter(None, [spec.verdicts]))
        with Engine(default_cache(), folder) as engine:
            table = table_of_files(list(files.values()))
            items = prepare(inputs, table, default_cache(), engine.run_jobs_if_long, None, verdicts).items
            found = dict(zip(files, zip(*items.values(), strict=True), strict=True))
            _export(found, ledger, outputs, engine)
        write_quality([(spec, items["scan"])], verdicts, folder, keep_earlier=True)
        if is_segmenting:
            _write_volumes(found, ledger, folder)
    return found


def _export(found: Mapping[str, tuple[Item, ...]], ledger: Ledger, outputs: Outputs, engine: Engine) -> None:
    exports = {}
    for name, chain in found.items():
        entries = [item.entry for item in chain if item.entry and item.is_usable]
        export = _Export(outputs.folder, name, entries, segmented=len(chain) > 1)
        if not chain[-1].is_usable:
            outputs.remove(export.files)  # from before it failed, or the user failed it
        elif not ledger.is_current(name, export.key, export.files):
            exports[name] = export
    ledger.note("key", dict.fromkeys(exports, ""))
    engine.run_jobs_if_long("files", list(exports.values()), False)
    ledger.note("key", {name: export.key for name, export in exports.items()})


def _write_volumes(found: Mapping[str, tuple[Item, ...]], ledger: Ledger, folder: Path) -> None:
    rows = {}
    for name, (scan, segmented) in found.items():
        measured = segmented.entry.manifest()["facts"]["volumes"] if segmented.entry else {}
        rounded = {key: float(f"{value:.5g}") for key, value in measured.items()}
        rows[name] = {"scan": str(scan.files[0]), "name": name, **rounded, "problem": scan.problem or segmented.problem}
    ledger.note("volumes", rows)  # so that earlier batches keep their rows
    write_rows([made["volumes"] for made in ledger.made.values() if "volumes" in made], folder / "volumes.csv")


def _result_files(folder: Path, name: str, segmented: bool) -> list[Path]:
    return [folder / f"{name}_{ending}.nii.gz" for ending in (["hippocampus"] if segmented else ["mni", "mask"])]


@dataclass(frozen=True)
class _Export(Job):
    folder: Path
    name: str
    entries: list[Entry]  # the scan's, then its hippocampus's
    segmented: bool

    @property
    def first_file(self) -> Path:
        return self.files[0]

    @property
    def key(self) -> str:
        return self.entries[-1].folder.name

    @property
    def files(self) -> list[Path]:
        return _result_files(self.folder, self.name, self.segmented)

    def run(self) -> str:
        from alzray.mri.read import write_scan

        scan = self.entries[0].read()
        native = Grid(tuple(scan.facts["native_shape"]), np.array(scan.facts["native_affine"]))
        if self.segmented:
            from alzray.mri.hippocampus.segment import label_map

            results = [
                label_map(
                    np.array(self.entries[1].read().arrays["probabilities"]), np.array(scan.facts["to_scan"]), native
                )
            ]
        else:
            mask = np.unpackbits(scan.arrays["native_mask"], count=math.prod(native.shape)).reshape(native.shape)
            results = [
                Scan(np.asarray(scan.arrays[MAIN][0]), np.array(scan.facts["affine"])),
                Scan(mask, native.affine),
            ]
        for result, file in zip(results, self.files, strict=True):
            write_scan(result, file)
        return ""
