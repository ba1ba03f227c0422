"""`alzray preprocess` and `alzray segment`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from alzray.basics.errors import Problems
from alzray.commands.batch import Ledger, named_files, table_of_files
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache, Entry
from alzray.inputs.catalogue import source_problems
from alzray.inputs.contract import MAIN, Input, Output
from alzray.inputs.items import Item
from alzray.inputs.jobs import Job
from alzray.inputs.kinds.hippocampus import HippocampusInput
from alzray.inputs.kinds.mri import MriInput
from alzray.inputs.kinds.mri_review import ScanReview
from alzray.inputs.prepare import prepare
from alzray.mri.scan import Grid, Scan
from alzray.store.outputs import Outputs, lasting_folder
from alzray.store.place import Place
from alzray.tables.writing import write_rows

_SEGMENT_SPACING_MM = 4  # segmentation samples the scan itself, so the MNI volume can be small
_VOLUMES = "volumes.csv"

Chain = tuple[Item, ...]  # a scan's item, and then those of the inputs that are made from it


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
    chains = _process(_Preprocessed, scans, lasting_folder(out), dict(settings or {}))
    return {name: _problem(chain) for name, chain in chains.items()}


def segment_scans(
    scans: Iterable[str | Path], out: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Writes each scan's hippocampus labels on its own grid, with volumes.csv, qc.csv and qc.html.

    Args:
        scans: Raw T1 scans: files, DICOM folders or glob patterns.
        out: The folder to write to.
        settings: Those of `Steps`, for the preprocessing that comes first.

    Returns:
        By the name of each scan's results, why it failed, or "" if it did not.

    Example:
        >>> alzray.segment_scans(["scans/first.nii.gz"], "segmented")
    """
    chains = _process(_Segmented, scans, lasting_folder(out), {"spacing_mm": _SEGMENT_SPACING_MM, **(settings or {})})
    return {name: _problem(chain) for name, chain in chains.items()}


@dataclass(frozen=True)
class _Export(Job):
    """Writes one scan's results from the cache as NIfTI files."""

    COMMAND: ClassVar[str]
    ENDINGS: ClassVar[tuple[str, ...]]
    DERIVED_INPUTS: ClassVar[dict[str, Input]] = {}
    TABLES: ClassVar[tuple[str, ...]] = ()

    files: list[Place]
    entries: list[Entry]  # of the scan's chain

    @classmethod
    def file_names(cls, name: str) -> list[str]:
        return [f"{name}_{ending}.nii.gz" for ending in cls.ENDINGS]

    @classmethod
    def write_tables(cls, chains: Mapping[str, Chain], ledger: Ledger, outputs: Outputs) -> None:
        """Writes `TABLES`."""

    def images(self, scan: Output, native: Grid) -> list[Scan]:
        """One for each of `ENDINGS`."""
        raise NotImplementedError

    @property
    def first_file(self) -> Place:
        return self.files[0]

    def run(self) -> None:
        from alzray.mri.read import write_scan

        scan = self.entries[0].read()
        native = Grid(tuple(scan.facts["native_shape"]), np.array(scan.facts["native_affine"]))
        for image, file in zip(self.images(scan, native), self.files, strict=True):
            with file.writing() as draft:
                write_scan(image, draft)


class _Preprocessed(_Export):
    COMMAND = "preprocess"
    ENDINGS = ("mni", "mask")

    def images(self, scan: Output, native: Grid) -> list[Scan]:
        mask = np.unpackbits(scan.arrays["native_mask"], count=math.prod(native.shape)).reshape(native.shape)
        return [Scan(np.asarray(scan.arrays[MAIN][0]), np.array(scan.facts["affine"])), Scan(mask, native.affine)]


class _Segmented(_Export):
    COMMAND = "segment"
    ENDINGS = ("hippocampus",)
    DERIVED_INPUTS = {"hippocampus": HippocampusInput(kind="hippocampus", source="scan")}
    TABLES = (_VOLUMES,)

    def images(self, scan: Output, native: Grid) -> list[Scan]:
        from alzray.mri.hippocampus.segment import label_map

        probabilities = np.array(self.entries[1].read().arrays["probabilities"])
        return [label_map(probabilities, np.array(scan.facts["to_scan"]), native)]

    @classmethod
    def write_tables(cls, chains: Mapping[str, Chain], ledger: Ledger, outputs: Outputs) -> None:
        rows = {}
        for name, (scan, segmented) in chains.items():
            measured = segmented.entry.facts()["volumes"] if segmented.entry else {}
            rounded = {key: float(f"{value:.5g}") for key, value in measured.items()}
            rows[name] = {"scan": str(scan.files[0]), "name": name, **rounded, "problem": _problem((scan, segmented))}
        ledger.note("volumes", rows)  # so that earlier batches keep their rows
        write_rows([made["volumes"] for made in ledger.made.values() if "volumes" in made], outputs.path(_VOLUMES))


def _process(
    export: type[_Export], scans: Iterable[str | Path], folder: Place, settings: dict[str, Any]
) -> dict[str, Chain]:
    spec = MriInput.parse(settings | {"kind": "mri", "column": "file"}, "--set")
    inputs = {"scan": spec, **export.DERIVED_INPUTS}
    Problems(source_problems(inputs)).raise_any()
    files = named_files(scans)
    ledger = Ledger(folder, export.COMMAND, files)
    cache = Cache.default()
    # The two commands share their quality files, so they own them under one name.
    with Outputs(folder, "preprocess or segment", files.values(), ledger.is_from_format_1) as outputs:
        images = [file for name in files for file in export.file_names(name)]
        outputs.claim([*ScanReview.FILES, *export.TABLES, *images])
        review = ScanReview({"scan": spec}, outputs, keeps_other_scans=True)
        with Engine(cache.place, folder) as engine:
            table = table_of_files(list(files.values()))
            items = prepare(inputs, table, cache, engine.run_jobs_if_long, verdicts=review.verdicts).items
            chains = {name: tuple(items[used][row] for used in inputs) for row, name in enumerate(files)}
            _export_what_is_new(export, chains, ledger, outputs, engine)
        review.write(items)
        export.write_tables(chains, ledger, outputs)
    return chains


def _export_what_is_new(
    export: type[_Export], chains: Mapping[str, Chain], ledger: Ledger, outputs: Outputs, engine: Engine
) -> None:
    jobs = {}
    for name, chain in chains.items():
        file_names = export.file_names(name)
        entries = [item.usable_entry for item in chain if item.usable_entry]
        if len(entries) < len(chain):
            outputs.remove(file_names)  # from before it failed, or before the user failed it
        elif ledger.key_of(name) != entries[-1].key or not all(map(outputs.existing, file_names)):
            jobs[name] = export([outputs.folder / file for file in file_names], entries)
    ledger.note("key", dict.fromkeys(jobs, ""))  # if we are stopped now, these do not pass for current
    engine.run_jobs_if_long("files", list(jobs.values()), uses_torch=False)
    ledger.note("key", {name: job.entries[-1].key for name, job in jobs.items()})


def _problem(chain: Chain) -> str:
    return next((item.problem for item in chain if item.problem), "")
