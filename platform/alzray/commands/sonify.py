"""`alzray sonify`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from alzray.audio.sonification_settings import Sonification
from alzray.basics.errors import BadFile
from alzray.commands.batch import Ledger, named_files, table_of_files
from alzray.engine.work import Engine
from alzray.inputs.base import MAIN
from alzray.inputs.cache import Entry, default_cache
from alzray.inputs.mri import MriInput
from alzray.inputs.prepare import Job, prepare
from alzray.inputs.slices import SlicesInput
from alzray.mri.pictures import SUFFIXES, read_picture
from alzray.store.addresses import local, refreshed
from alzray.store.outputs import Outputs, lasting_folder

_PICTURES_PER_JOB = 16
_PICTURE_SECONDS = 0.0125


def sonify_files(
    files: Iterable[str | Path], out: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Writes a WAV per picture, and per chosen slice of a scan. Returns each file's problem, or "".

    `settings` are those of sonification, with those for scans under `mri` and `slices`.
    """
    own = dict(settings or {})
    inputs = {
        "scan": MriInput.parse(
            {"preset": "sonification", **own.pop("mri", {}), "kind": "mri", "column": "file"}, "--set mri"
        ),
        "slices": SlicesInput.parse({**own.pop("slices", {}), "kind": "slices", "source": "scan"}, "--set slices"),
    }
    sound, folder, named = (
        Sonification.parse(own, "--set"),
        lasting_folder(out),
        named_files(_with_pictures_in_folders(files)),
    )
    scans = {name: path for name, path in named.items() if path.suffix.lower() not in SUFFIXES}
    pictures = [(name, path) for name, path in named.items() if name not in scans]
    jobs: list[Job] = [
        _SonifyPictures(dict(pictures[start : start + _PICTURES_PER_JOB]), sound, folder)
        for start in range(0, len(pictures), _PICTURES_PER_JOB)
    ]
    problems = dict.fromkeys(named, "")
    ledger = Ledger(folder, "sonify", named)
    with (
        Outputs(folder, "sonify", named.values(), ledger.is_from_format_1) as outputs,
        Engine(default_cache(), folder) as engine,
    ):
        outputs.claim(folder / f"{name}.wav" for name, _ in pictures)
        items = prepare(inputs, table_of_files(list(scans.values())), default_cache(), engine.run_jobs_if_long).items
        of_slices = []
        for name, scan, slices in zip(scans, *items.values(), strict=True):
            problems[name] = scan.problem or slices.problem
            if slices.entry and slices.is_usable:
                jobs.append(job := _SonifyScan(name, scans[name], slices.entry, sound, folder))
                of_slices += job.sound_names()
        outputs.claim(folder / f"{name}.wav" for name in of_slices)
        ledger.note("key", dict.fromkeys(named, ""))
        for found in engine.run_jobs_if_long("sound", jobs, True):
            problems |= found
    return problems


def _with_pictures_in_folders(files: Iterable[str | Path]) -> list[Path]:
    """A folder stands for the pictures in it, or else is a DICOM series."""
    found = []
    for path in map(refreshed, map(local, files)):
        pictures = sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES) if path.is_dir() else []
        found += pictures or [path]
    return found


@dataclass(frozen=True)
class _SonifyPictures(Job):
    files: dict[str, Path]
    settings: Sonification
    folder: Path

    @property
    def first_file(self) -> Path:
        return next(iter(self.files.values()))

    @property
    def least_seconds(self) -> float:
        return _PICTURE_SECONDS * len(self.files)

    def run(self) -> dict[str, str]:
        problems, by_shape = {}, defaultdict[tuple[int, ...], dict[str, np.ndarray]](dict)
        for name, file in self.files.items():
            try:
                picture = read_picture(refreshed(file))
                by_shape[picture.shape][name] = picture
            except BadFile as error:
                problems[name] = str(error)
        for alike in by_shape.values():
            if problem := _write_sounds(list(alike), np.stack(list(alike.values())), self.settings, self.folder):
                problems |= {name: f"{self.files[name]}: {problem}" for name in alike}
        return problems


@dataclass(frozen=True)
class _SonifyScan(Job):
    name: str
    file: Path
    slices: Entry
    settings: Sonification
    folder: Path

    @property
    def first_file(self) -> Path:
        return self.file

    def sound_names(self) -> list[str]:
        positions = self.slices.manifest()["facts"]["positions"]
        return [f"{self.name}_{plane}_{at:03d}" for plane, ats in positions.items() for at in ats]

    def run(self) -> dict[str, str]:
        problem = _write_sounds(self.sound_names(), self.slices.read().arrays[MAIN], self.settings, self.folder)
        return {self.name: problem and f"{self.file}: {problem}"}


def _write_sounds(names: list[str], pictures: np.ndarray, settings: Sonification, folder: Path) -> str:
    """Returns why pictures of this size have no sound, or else ""."""
    from alzray.audio.read import write_wav
    from alzray.audio.sonify import sonify

    try:
        waves = sonify(pictures, settings)
    except BadFile as error:
        return str(error)
    for name, wave in zip(names, waves, strict=True):
        write_wav(wave, folder / f"{name}.wav")
    return ""
