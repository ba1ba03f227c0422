"""`alzray sonify`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alzray.audio.sonification_settings import Sonification
from alzray.engine.work import Engine
from alzray.errors import BadFile, naming
from alzray.inputs.cache import Entry, default_cache
from alzray.inputs.mri import MriInput
from alzray.inputs.prepare import prepare
from alzray.inputs.slices import SlicesInput
from alzray.pictures import SUFFIXES, read_picture
from alzray.storage import local, refreshed
from alzray.workflow.batch import Ledger, named_files, table_of_files
from alzray.workflow.outputs import lasting_folder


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
    jobs = {name: _Sonify(path, None, sound, folder, name) for name, path in named.items() if name not in scans}
    problems = dict.fromkeys(named, "")
    Ledger(folder, "sonify", named).note("key", problems)
    with Engine(default_cache(), folder) as engine:
        items = prepare(inputs, table_of_files(list(scans.values())), default_cache(), engine.run_jobs_if_long).items
        for name, scan, slices in zip(scans, *items.values(), strict=True):
            problems[name] = scan.problem or slices.problem
            if slices.is_usable:
                jobs[name] = _Sonify(scans[name], slices.entry, sound, folder, name)
        return problems | dict(zip(jobs, engine.run_jobs_if_long("sound", list(jobs.values()), True), strict=True))


def _with_pictures_in_folders(files: Iterable[str | Path]) -> list[Path]:
    """A folder stands for the pictures in it, or else is a DICOM series."""
    found = []
    for path in map(refreshed, map(local, files)):
        pictures = sorted(file for file in path.iterdir() if file.suffix.lower() in SUFFIXES) if path.is_dir() else []
        found += pictures or [path]
    return found


@dataclass(frozen=True)
class _Sonify:
    file: Path
    slices: Entry | None
    settings: Sonification
    folder: Path
    name: str

    def run(self) -> str:
        from alzray.audio.read import write_wav
        from alzray.audio.sonify import sonify

        try:
            if self.slices:
                chosen = self.slices.read()
                positions = chosen.facts["positions"].items()
                names, pictures = (
                    [f"{self.name}_{plane}_{at:03d}" for plane, ats in positions for at in ats],
                    chosen.arrays["main"],
                )
            else:
                names, pictures = [self.name], read_picture(refreshed(self.file))[None]
            with naming(self.file):
                waves = sonify(pictures, self.settings)
        except BadFile as error:
            return str(error)
        for name, wave in zip(names, waves, strict=True):
            write_wav(wave, self.folder / f"{name}.wav")
        return ""
