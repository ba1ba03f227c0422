"""`alzray sonify`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.audio.sonification_settings import Sonification
from alzray.basics.errors import BadFile, InputError
from alzray.commands.batch import Ledger, named_files, one_or_more, table_of_files
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache, Entry
from alzray.inputs.contract import MAIN, Input
from alzray.inputs.files import content_of
from alzray.inputs.jobs import Job
from alzray.inputs.kinds.mri import MriInput
from alzray.inputs.kinds.slices import SlicesInput
from alzray.inputs.prepare import prepare
from alzray.mri.pictures import SUFFIXES, read_picture
from alzray.store.outputs import Outputs, lasting_folder
from alzray.store.place import Place, with_addresses

_PICTURES_PER_JOB = 16
_PICTURE_SECONDS = 0.0125


def sonify_files(
    files: Iterable[str | Path], out: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Writes a WAV file for each picture, and for each chosen slice of a scan.

    Args:
        files: Pictures, folders of pictures, raw T1 scans, or glob patterns.
        out: The folder to write to.
        settings: Those of `Sonification`. Those for scans stand under the keys `mri` and `slices`.

    Returns:
        By the name of each file's results, why it failed, or "" if it did not.

    Example:
        >>> alzray.sonify_files(["slices", "head.nii.gz"], "sounds", {"order": "raster", "slices": {"planes": "axial"}})
    """
    own_settings = dict(settings or {})
    scan_inputs = _scan_inputs(own_settings.pop("mri", {}), own_settings.pop("slices", {}))
    sound = Sonification.parse(own_settings, "--set")
    folder = lasting_folder(out)
    named = named_files(_with_pictures_in_folders(files))
    pictures = {name: file for name, file in named.items() if _is_picture(file.path)}
    scans = {name: file for name, file in named.items() if name not in pictures}
    problems = dict.fromkeys(named, "")
    ledger = Ledger(folder, "sonify", named)
    cache = Cache.default()
    with (
        Outputs(folder, "sonify", named.values(), ledger.is_from_format_1) as outputs,
        Engine(cache.place, folder) as engine,
    ):
        outputs.require_replaceable(f"{name}.wav" for name in pictures)
        table, verdicts = table_of_files(list(scans.values())), scan_inputs["scan"].given_verdicts()
        items = prepare(scan_inputs, table, cache, engine.run_jobs_if_long, verdicts=verdicts).items
        contents = {name: content_of(file) for name, file in pictures.items()}
        scan_jobs = []
        for name, scan, slices in zip(scans, items["scan"], items["slices"], strict=True):
            contents[name] = scan.content
            problems[name] = scan.problem or slices.problem
            if slices.usable_entry:
                scan_jobs.append(_SonifyScan(name, scans[name], slices.usable_entry, sound, folder))
        sounds = [*pictures, *(name for job in scan_jobs for name in job.sound_names())]
        outputs.claim(f"{name}.wav" for name in sounds)
        ledger.take_names(contents)
        # A file that now fails, or has other slices, must not keep its earlier sounds. An absent one does.
        outputs.remove(file for file in outputs.listed_names() if contents.get(ledger.result_name(file)))
        jobs = [*_picture_jobs(pictures, sound, folder), *scan_jobs]
        for found in engine.run_jobs_if_long("sound", jobs, uses_torch=True):
            problems |= found
    return problems


def _scan_inputs(mri: Any, slices: Any) -> dict[str, Input]:
    for section, given in {"mri": mri, "slices": slices}.items():
        if not isinstance(given, Mapping):
            raise InputError(f"--set {section}: this has keys of its own. Give one as {section}.KEY=VALUE.")
    return {
        "scan": MriInput.parse({"preset": "sonification", **mri, "kind": "mri", "column": "file"}, "--set mri"),
        "slices": SlicesInput.parse({**slices, "kind": "slices", "source": "scan"}, "--set slices"),
    }


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def _with_pictures_in_folders(files: Iterable[str | Path]) -> list[str | Path | Place]:
    """A folder stands for the pictures in it. Without any, it is a DICOM series."""
    found: list[str | Path | Place] = []
    for given in one_or_more(files):
        place = Place.of(given)
        inside = sorted(place.path.iterdir()) if place.fetch().is_dir() else []
        pictures = [place / file.name for file in inside if _is_picture(file)]
        found += pictures or [given]
    return found


def _picture_jobs(pictures: Mapping[str, Place], sound: Sonification, folder: Place) -> list[Job]:
    pairs = list(pictures.items())
    starts = range(0, len(pairs), _PICTURES_PER_JOB)
    return [_SonifyPictures(dict(pairs[start : start + _PICTURES_PER_JOB]), sound, folder) for start in starts]


@dataclass(frozen=True)
class _SonifyPictures(Job):
    files: dict[str, Place]
    settings: Sonification
    folder: Place

    @property
    def first_file(self) -> Place:
        return next(iter(self.files.values()))

    @property
    def least_seconds(self) -> float:
        return _PICTURE_SECONDS * len(self.files)

    def run(self) -> dict[str, str]:
        problems = {}
        by_shape: dict[tuple[int, ...], dict[str, np.ndarray]] = {}  # pictures of one size make one batch
        for name, file in self.files.items():
            try:
                picture = read_picture(file.fetch())
            except BadFile as error:
                problems[name] = with_addresses(error)
            else:
                by_shape.setdefault(picture.shape, {})[name] = picture
        for batch in by_shape.values():
            try:
                _write_sounds(list(batch), np.stack(list(batch.values())), self.settings, self.folder)
            except BadFile as error:
                problems |= {name: f"{self.files[name]}: {error}" for name in batch}
        return problems


@dataclass(frozen=True)
class _SonifyScan(Job):
    name: str
    file: Place
    slices: Entry
    settings: Sonification
    folder: Place

    @property
    def first_file(self) -> Place:
        return self.file

    def sound_names(self) -> list[str]:
        by_plane = self.slices.facts()["positions"]
        return [
            f"{self.name}_{plane}_{position:03d}" for plane, positions in by_plane.items() for position in positions
        ]

    def run(self) -> dict[str, str]:
        try:
            _write_sounds(self.sound_names(), self.slices.read().arrays[MAIN], self.settings, self.folder)
        except BadFile as error:
            return {self.name: f"{self.file}: {error}"}
        return {}


def _write_sounds(names: list[str], pictures: np.ndarray, settings: Sonification, folder: Place) -> None:
    from alzray.audio.read import write_wav
    from alzray.audio.sonify import sonify

    for name, wave in zip(names, sonify(pictures, settings), strict=True):
        file = folder / f"{name}.wav"
        write_wav(wave, file.path)
        file.send()
