"""`alzray preprocess` and `alzray segment`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.cohort.files import write_rows
from alzray.engine.work import Engine
from alzray.errors import Problems
from alzray.inputs.base import MAIN, Input
from alzray.inputs.cache import Entry, default_cache
from alzray.inputs.hippocampus import HippocampusInput
from alzray.inputs.kinds import source_problems
from alzray.inputs.mri import MriInput
from alzray.inputs.prepare import Item, prepare
from alzray.mri.scan import Grid, Scan
from alzray.storage import remove
from alzray.workflow.batch import Ledger, named_files, table_of_files
from alzray.workflow.outputs import lasting_folder
from alzray.workflow.quality import read_verdicts, write_quality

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
    folder, derived = lasting_folder(out), {"hippocampus": HippocampusInput(kind="hippocampus", source="scan")}
    found = _process("segment", scans, folder, {"spacing_mm": _SEGMENT_SPACING_MM, **(settings or {})}, derived)
    rows: list[dict[str, Any]] = []
    for name, (scan, segmented) in found.items():
        measured = segmented.entry.manifest()["facts"]["volumes"] if segmented.entry else {}
        rounded = {key: float(f"{value:.5g}") for key, value in measured.items()}
        rows.append({"scan": str(scan.files[0]), "name": name, **rounded, "problem": scan.problem or segmented.problem})
    ledger = Ledger(folder, "segment", {name: scan.files[0] for name, (scan, _) in found.items()})
    ledger.note("volumes", {row["name"]: row for row in rows})  # so that earlier batches keep their rows
    write_rows([made["volumes"] for made in ledger.made.values() if "volumes" in made], folder / "volumes.csv")
    return {row["name"]: row["problem"] for row in rows}


def _process(
    command: str, scans: Iterable[str | Path], folder: Path, settings: dict[str, Any], derived: Mapping[str, Input]
) -> dict[str, tuple[Item, ...]]:
    spec = MriInput.parse(settings | {"kind": "mri", "column": "file"}, "--set")
    inputs = {"scan": spec, **derived}
    Problems(source_problems(inputs)).raise_any()
    ledger = Ledger(folder, command, files := named_files(scans))
    verdicts = read_verdicts(folder, filter(None, [spec.verdicts]))
    with Engine(default_cache(), folder) as engine:
        table = table_of_files(list(files.values()))
        items = prepare(inputs, table, default_cache(), engine.run_jobs_if_long, None, verdicts).items
        found = dict(zip(files, zip(*items.values(), strict=True), strict=True))
        exports = {}
        for name, chain in found.items():
            export = _Export(
                folder, name, [item.entry for item in chain if item.entry and item.is_usable], bool(derived)
            )
            if not chain[-1].is_usable:
                for stale in (
                    export.files if name in ledger.made else ()
                ):  # from before it failed, or the user failed it
                    remove(stale)
            elif not ledger.is_current(name, export.key, export.files):
                exports[name] = export
        ledger.note("key", dict.fromkeys(exports, ""))
        engine.run_jobs_if_long("files", list(exports.values()), False)
    ledger.note("key", {name: export.key for name, export in exports.items()})
    write_quality([(spec, items["scan"])], verdicts, folder)
    return found


@dataclass(frozen=True)
class _Export:
    folder: Path
    name: str
    entries: list[Entry]  # the scan's, then its hippocampus's
    segmented: bool
    least_seconds = 0.0

    @property
    def path(self) -> Path:
        return self.files[0]

    @property
    def key(self) -> str:
        return self.entries[-1].folder.name

    @property
    def files(self) -> list[Path]:
        return [
            self.folder / f"{self.name}_{end}.nii.gz"
            for end in (["hippocampus"] if self.segmented else ["mni", "mask"])
        ]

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
