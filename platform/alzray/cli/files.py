"""Commands on single files: preprocess, segment, sonify and transcribe, and the jobs that train the segmenters."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from alzray.basics.errors import InputError
from alzray.cli.options import Verbose

commands = typer.Typer()
Scans = Annotated[list[Path], typer.Argument(help="NIfTI, Analyze or .mgz files, or DICOM folders.")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting; the manual lists them."),
]


@commands.command()
def preprocess(
    scans: Scans,
    out: Out,
    assignments: Assignments = None,
    verbose: Verbose = False,
) -> None:
    """Strip, correct and register T1 scans, with quality control."""
    from alzray.commands.scans import preprocess_scans

    _run(preprocess_scans, scans, out, assignments, "qc.html")


@commands.command()
def segment(
    scans: Scans,
    out: Out,
    assignments: Assignments = None,
    verbose: Verbose = False,
) -> None:
    """Measure the regions and the grey matter of raw T1 scans."""
    from alzray.commands.scans import segment_scans

    _run(segment_scans, scans, out, assignments, "regions.csv")


@commands.command()
def sonify(
    files: Annotated[list[Path], typer.Argument(help="Pictures, folders of pictures, or scans.")],
    out: Out,
    assignments: Assignments = None,
    verbose: Verbose = False,
) -> None:
    """Turn pictures, or slices of scans, into 16 kHz WAV files."""
    from alzray.commands.sonify import sonify_files

    _run(sonify_files, files, out, assignments, "")


@commands.command()
def transcribe(
    recordings: Annotated[list[Path], typer.Argument(help="Recordings, each of one speaker.")],
    out: Out,
    assignments: Assignments = None,
    verbose: Verbose = False,
) -> None:
    """Recognise recordings with Whisper, and write CHAT transcripts with time marks."""
    from alzray.commands.transcribe import transcribe

    _run(transcribe, recordings, out, assignments, "")


@commands.command()
def train_hippocampus(
    decathlon: Annotated[Path, typer.Argument(help="The folder with imagesTr and labelsTr.")],
    heads: Annotated[Path, typer.Argument(help="A table with the columns t1 and labels.")],
    out: Out,
    epochs: Annotated[int, typer.Option(min=1)] = 24,
    workers: Annotated[int, typer.Option(min=1)] = 1,
    verbose: Verbose = False,
) -> None:
    """Train the hippocampus network anew. The package already has weights."""
    from alzray.segmenter.hippocampus import train_hippocampus
    from alzray.store.outputs import lasting_folder
    from alzray.study.spec import Resources

    scores = train_hippocampus(
        decathlon, heads, lasting_folder(out), epochs, Resources(workers=workers, cpus_per_worker=1)
    )
    print(json.dumps(scores, indent=1))


@commands.command()
def train_regions(
    heads: Annotated[list[Path], typer.Argument(help="Tables with the columns t1 and labels.")],
    out: Out,
    epochs: Annotated[int, typer.Option(min=1)] = 24,
    batch_size: Annotated[int, typer.Option(min=1, help="Heads in a step, over all workers.")] = 2,
    workers: Annotated[int, typer.Option(min=1)] = 1,
    start_from: Annotated[Path | None, typer.Option(help="Weights to go on from, in place of random ones.")] = None,
    learning_rate: Annotated[float, typer.Option(min=1e-6, help="A short job from given weights needs less.")] = 2e-3,
    verbose: Verbose = False,
) -> None:
    """Train the regions network anew. The package already has weights."""
    from alzray.segmenter.regions import train_regions
    from alzray.store.outputs import lasting_folder

    scores = train_regions(heads, lasting_folder(out), epochs, batch_size, workers, start_from, learning_rate)
    print(json.dumps(scores, indent=1))


def _run(
    work: Callable[[list[Path], Path, Any], dict[str, str]],
    files: list[Path],
    out: Path,
    assignments: list[str] | None,
    index: str,
) -> None:
    from alzray.store.place import Place
    from alzray.study.overrides import overridden, parse_assignments

    problems = work(files, out, overridden({}, parse_assignments(assignments or [])))
    failed = [problem for problem in problems.values() if problem]
    if len(failed) == len(problems):
        raise InputError(*failed)
    for problem in failed:
        print(f"excluded: {problem}", file=sys.stderr)
    print(f"{len(problems) - len(failed)} of {len(problems)} done. See {Place.of(out) / index}")
