"""Wall time of every command and API call, on a small and a large input. The tables are synthetic."""

from __future__ import annotations

import os
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from real_data import data
from tables import study_of

import alzray
from alzray.basics.text import format_yaml
from processes import alzray_command, server

DATA = data()
PHILIPS = DATA / "dicom-t1/philips-mprage/ref_dcm2niix.nii.gz"
HEADS = sorted((DATA / "ixi-2mm/t1").iterdir())[1::6]
CLIP = min((DATA / "librispeech").rglob("*.flac"))
PICTURES = sorted((DATA / "oasis1-slices/axial").iterdir())


def command(title: str, *arguments: object) -> None:
    print(f"alzray {arguments[0]}, {title}: {alzray_command(*arguments).seconds:.2f} s", flush=True)


def warm(title: str, work: Callable[[], object], repeats: int = 2) -> None:
    print(f"{title}: {min(timeit.repeat(work, number=1, repeat=repeats)):.4f} s", flush=True)


def adni_tree(root: Path, subjects: int, visits: int) -> None:
    rows = []
    for rid in range(1, subjects + 1):
        for year in range(2006, 2006 + visits):
            subject, image = f"002_S_{rid:04d}", f"I{rid}{year}"
            folder = root / "ADNI" / subject / "MPRAGE" / f"{year}-03-14_08_00_00.0" / image
            folder.mkdir(parents=True)
            (folder / f"ADNI_{subject}_{image}.nii").write_text(image)
            rows.append([rid, subject, f"{year}-03-20", ["CN", "MCI", "Dementia"][rid % 3], 70])
    pd.DataFrame(rows, columns=["RID", "PTID", "EXAMDATE", "DX", "AGE"]).to_csv(root / "ADNIMERGE.csv", index=False)


def tables(folder: Path, rows: int) -> None:
    draw, title, name = np.random.default_rng(rows), f"{rows} rows", f"rows{rows}"
    frame = pd.DataFrame(draw.normal(size=(rows, 20)).round(3)).add_prefix("x")
    frame["label"] = (frame["x0"] + frame["x1"] * frame["x2"] + draw.normal(size=rows) > 0).astype(int)
    frame["subject"] = [f"p{row // 3}" for row in range(rows)]
    folder.mkdir()
    study = study_of(frame, folder, 0) | {"name": name, "evaluation": {}}
    (folder / "study.yaml").write_text(format_yaml(study))
    command(title, "check", folder / "study.yaml")
    command(title, "run", folder / "study.yaml", "--out", folder / "out")
    command(f"{title}, finished before", "run", folder / "study.yaml", "--out", folder / "out")
    command(title, "compare", folder / "out", folder / "out/../out")
    command(title, "promote", name, 1, "--override", "a benchmark")
    command(title, "rollback", name)
    warm(f"load_model, {title}", lambda: alzray.load_model(f"models:/{name}/1"))


def ui() -> None:
    started = time.perf_counter()
    with server(["alzray", "ui", "--port", "5077"], "http://127.0.0.1:5077/health"):
        print(f"alzray ui, until it answers: {time.perf_counter() - started:.2f} s")


def files(folder: Path) -> None:
    for subjects in (20, 2000):
        adni_tree(root := folder / f"adni{subjects}", subjects, 5)
        command(f"{5 * subjects} scans", "import", "adni", root, "--out", root.with_suffix(".csv"))
    for name in ("preprocess", "segment"):
        for title, scans in (("a 1 mm scan", [PHILIPS]), (f"{len(HEADS)} scans at 2 mm", HEADS)):
            command(title, name, *scans, "--out", folder / name)
    for pictures in (PICTURES[:1], PICTURES):
        command(f"{len(pictures)} pictures", "sonify", *pictures, "--out", folder / f"sound{len(pictures)}")


def recordings(folder: Path) -> None:
    readings = sorted((DATA / "long-mp3").iterdir())
    settings = ["--set", "recogniser=openai/whisper-tiny", "--set", "language=en"]
    command("to convert the model", "transcribe", CLIP, "--out", folder / "clip", *settings)
    for some in (readings[:1], readings[1:]):
        command(f"{len(some)} readings", "transcribe", *some, "--out", folder / f"words{len(some)}", *settings)


def arrays(folder: Path) -> None:
    for title, file in (("2 mm", HEADS[0]), ("1 mm", PHILIPS)):
        warm(f"read_scan, {title}", lambda file=file: alzray.read_scan(file))
        warm(f"preprocess, {title}", lambda file=file: alzray.preprocess(alzray.read_scan(file)))
    warm("read_picture", lambda: alzray.read_picture(PICTURES[0]))
    stack = np.stack([alzray.read_picture(file) for file in PICTURES])
    for slices in (stack[:1], stack):
        for work in (alzray.bands, alzray.sonify):
            warm(f"{work.__name__}, {len(slices)} slices", lambda work=work, slices=slices: work(slices))
    minute = alzray.read_recording(DATA / "long-mp3/sonnet_p002.mp3")
    for seconds in (10, 3600):
        wave, file = np.resize(minute, 16_000 * seconds), folder / f"{seconds}.wav"
        warm(f"write_wav, {seconds} s", lambda wave=wave, file=file: alzray.write_wav(wave, file))
        warm(f"read_recording, {seconds} s", lambda file=file: alzray.read_recording(file))
        for work in (alzray.mfcc, alzray.speech_features):
            warm(f"{work.__name__}, {seconds} s", lambda work=work, wave=wave: work(wave), 1 + (seconds < 60))


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, os.environ["ALZRAY_HOME"] = Path(name), name
        command("nothing", "--help")
        if "tables" in parts:
            for rows in (300, 10_000):
                tables(folder / str(rows), rows)
            ui()
        for part in (files, recordings, arrays):
            if part.__name__ in parts:
                part(folder)


if __name__ == "__main__":
    main(sys.argv[1:] or ["tables", "files", "recordings", "arrays"])
